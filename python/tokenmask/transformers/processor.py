"""A logits processor for `model.generate`."""

import inspect
from collections.abc import Iterable
from typing import Any, cast

import torch
import transformers

from .._internal.processor import Call, Masker, locals_of
from .._internal.tokenizers import unwrap_processor
from .._internal.vocabularies import of_transformers, token_ids
from ..errors import InvalidArgumentError
from ..vocabulary import EndTokens, Vocabulary

_GENERATE = inspect.unwrap(transformers.GenerationMixin.generate).__code__


class LogitsProcessor(transformers.LogitsProcessor):
    """Makes each sequence of `model.generate(logits_processor=[...])` match a grammar.

    It works with padded batches, sampling, beams, prompt lookup and an assistant model that has the
    same tokenizer. It can serve one call of `generate` after another, but not two at once.

    Args:
        tokenizer: The model's tokenizer or processor, or a `Vocabulary`.
        grammar: A `Grammar`, or a schema or Pydantic model as `Grammar.json_schema` takes it.
        max_new_tokens: The same as you pass to `generate`. Each output then ends within it, closed
            early if need be, with a `BudgetWarning`. Without it, an output can be cut off.
        end_tokens: The tokens that end an output, beside those at which `generate` stops. By
            default they are the tokenizer's `eos_token`, and those that have the usual names.
        heal: What to do when the model wants a space before the text, as it does after `Answer:`.
            By default the space is allowed where the decoded output stays valid, and otherwise the
            token that starts the same text with no space gets the probability. `True` always
            allows the space, and `False` only masks.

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
        heal: bool | None = None,
    ) -> None:
        self._width: int | None = None
        if isinstance(tokenizer, Vocabulary):
            if end_tokens is not None:
                raise InvalidArgumentError("a Vocabulary has its own end tokens")
            self._masker = Masker(tokenizer, grammar, max_new_tokens, heal)
            return
        tokenizer = unwrap_processor(tokenizer)
        vocabulary = of_transformers(tokenizer, end_tokens)
        guessed = set(vocabulary.end_tokens() if end_tokens is None else ())
        guessed.discard(tokenizer.eos_token_id)
        word = vocabulary.token_named(" the")
        drops_space = word is not None and tokenizer.decode([word]) == "the"
        self._masker = Masker(vocabulary, grammar, max_new_tokens, heal, guessed, drops_space)

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        if self._width not in (None, scores.shape[-1]):
            raise InvalidArgumentError(
                f"there are {scores.shape[-1]} logits, and there were {self._width}",
                hint="a processor can't serve models with different vocabularies",
            )
        self._width = scores.shape[-1]
        masked = scores.clone()
        self._masker.mask(input_ids.cpu().numpy(), masked, _current_call())
        return cast(torch.FloatTensor, masked)

    def overruled_at(self, sequence: Iterable[int]) -> int | None:
        """For a row of the last result of `generate`: after how many new tokens the budget first
        removed the model's likeliest choice, or `None` if it never did.

        From there on the output is valid, but is not what the model meant.
        """
        return self._masker.overruled_at(sequence)

    def reset(self) -> None:
        """Forgets the last request. Only a loop that calls the processor itself needs this."""
        self._masker.reset()


def _current_call() -> Call | None:
    """The outermost call of `generate` counts, since an assistant model drafts in one inside it."""
    for variables in locals_of(_GENERATE):
        if (processors := variables.get("prepared_logits_processor")) is not None:
            stops = getattr(variables.get("generation_config"), "eos_token_id", None)
            return Call(processors, token_ids(stops))
    return None
