"""A logits processor for llama-cpp-python."""

import logging
import sys
from typing import Any

from ._internal.processor import Call, Masker, locals_of
from ._internal.vocabularies import remembered
from .errors import InvalidArgumentError, TokenRefusedError
from .vocabulary import Vocabulary

__all__ = ["LogitsProcessor"]


class LogitsProcessor:
    """Makes the output of `create_completion` or `create_chat_completion` match a grammar.

    Pass it as `logits_processor=[processor]`, and call `check` before you use the output. It can
    serve one request after another, but not two at once.

    Args:
        llama: The `llama_cpp.Llama`.
        grammar: A `Grammar`, or a schema or Pydantic model as `Grammar.json_schema` takes it.
        max_tokens: The same as you pass to the model. The output then ends within it, closed early
            if need be, with a `BudgetWarning`. Without it, the output can be cut off.
        heal: What to do when the model wants a space before the text, as it does after `Answer:`.
            By default the space is allowed before JSON, and otherwise the token that starts the
            same text with no space gets the probability. `True` always allows the space, and
            `False` only masks.

    Raises:
        BudgetError: No valid output is found that fits in `max_tokens`.
        InvalidArgumentError: The model has a `draft_model`. llama-cpp-python then doesn't tell a
            processor which position the logits are for.
    """

    def __init__(
        self, llama: Any, grammar: Any, *, max_tokens: int | None = None, heal: bool | None = None
    ) -> None:
        if llama.draft_model is not None:
            raise InvalidArgumentError("a logits processor can't follow a model's `draft_model`")
        vocabulary = remembered(llama, None, lambda: Vocabulary.from_llama_cpp(llama))
        self._masker = Masker(vocabulary, grammar, max_tokens, heal)
        self._generate = sys.modules["llama_cpp"].Llama.generate.__code__
        self._error: BaseException | None = None

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        masked = scores.copy()
        try:
            if not self._masker.mask(input_ids[None], masked[None], self._call()):
                raise TokenRefusedError("a token was sampled that the mask had refused")
        except BaseException as error:
            # The caller is a C function, which would drop the exception and sample with no mask.
            logging.getLogger(__name__).error("ending the output early: %r", error)
            self._error = self._error or error
            masked[:] = float("-inf")
            masked[self._masker.vocabulary.end_tokens()[0]] = 0
        return masked

    def _call(self) -> Call | None:
        """`Llama.generate` makes a sampler for each request."""
        for variables in locals_of(self._generate):
            if (sampler := getattr(variables["self"], "_sampler", None)) is not None:
                return Call(sampler)
        return None

    def check(self) -> None:
        """Raises the first error since the last call of `check`, if there was one.

        llama-cpp-python drops a processor's exceptions. So after an error, the processor ends the
        output at once, and the result looks like any other.
        """
        error, self._error = self._error, None
        if error is not None:
            raise error

    def overruled_at(self) -> int | None:
        """After how many tokens of the last output the budget first removed the model's likeliest
        choice, or `None` if it never did.

        From there on the output is valid, but is not what the model meant.
        """
        return self._masker.overruled_at(None)

    def reset(self) -> None:
        """Forgets the last request. Only a loop that calls the processor itself needs this."""
        self._masker.reset()
