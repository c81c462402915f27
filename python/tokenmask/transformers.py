"""A logits processor for `generate` in Hugging Face's transformers."""

from collections.abc import Iterable
from typing import Any, cast

import torch
import transformers

from ._internal.prefixes import PrefixMasker, remembered
from ._internal.tokenizers import unwrap_processor
from .errors import InvalidArgumentError
from .vocabulary import EndTokens, Vocabulary, each_token

__all__ = ["LogitsProcessor"]


class LogitsProcessor(transformers.LogitsProcessor):
    """Makes each sequence of `model.generate(logits_processor=[...])` match a grammar.

    It works with padded batches, sampling, beams, prompt lookup and an assistant model that has the
    same tokenizer. It can serve one call of `generate` after another, but not two at once.

    Args:
        tokenizer: The model's tokenizer or processor, or a `Vocabulary`.
        grammar: A `Grammar`, or a schema or Pydantic model as `Grammar.json_schema` takes it.
        max_new_tokens: The same as you pass to `generate`. Each output then ends within it, closed
            early if need be, with a `BudgetWarning`. Without it, an output can be cut off.
        end_tokens: The tokens at which `generate` stops, if those are not just the tokenizer's
            `eos_token`. Pass `model.generation_config.eos_token_id`.

    Raises:
        BudgetError: No valid output is found that fits in `max_new_tokens`.
    """

    # Continuous batching doesn't give a processor each sequence's tokens.
    supports_continuous_batching = False

    def __init__(
        self,
        tokenizer: Any,
        grammar: Any,
        *,
        max_new_tokens: int | None = None,
        end_tokens: EndTokens | None = None,
    ) -> None:
        self._masker = PrefixMasker(_vocabulary(tokenizer, end_tokens), grammar, max_new_tokens)
        self._width: int | None = None

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        if self._width not in (None, scores.shape[-1]):
            raise InvalidArgumentError(
                f"there are {scores.shape[-1]} logits, and there were {self._width}",
                hint="a processor can't serve models with different vocabularies",
            )
        self._width = scores.shape[-1]
        masked = scores.clone()
        self._masker.mask(input_ids.cpu().numpy(), masked)
        return cast(torch.FloatTensor, masked)

    def overruled_at(self, sequence: Iterable[int]) -> int | None:
        """For a row of the last result of `generate`: after how many new tokens the budget first
        removed the model's likeliest choice, or `None` if it never did.

        From there on the output is valid, but is not what the model meant.
        """
        return self._masker.overruled_at(sequence)

    def reset(self) -> None:
        """Forgets the last request.

        A new prompt is recognised without this, unless it is the last prompt followed only by the
        start of a text of the grammar. That can be taken for the same request going on.
        """
        self._masker.reset()


def _vocabulary(tokenizer: Any, end_tokens: EndTokens | None) -> Vocabulary:
    if isinstance(tokenizer, Vocabulary):
        if end_tokens is not None:
            raise InvalidArgumentError("a Vocabulary has its own end tokens")
        return tokenizer
    tokenizer = unwrap_processor(tokenizer)
    ends = None if end_tokens is None else tuple(each_token(end_tokens))
    version = (len(tokenizer), tokenizer.eos_token_id, ends)
    return remembered(tokenizer, version, lambda: Vocabulary.from_transformers(tokenizer, ends))
