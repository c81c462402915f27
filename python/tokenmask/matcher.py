"""`Matcher`: follows a text token by token, and says which tokens may come next."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from . import _native
from ._internal.arrays import as_buffer
from ._internal.convert import native_of
from .errors import InvalidArgumentError
from .grammar import Grammar
from .mask import TokenMask
from .vocabulary import Tokenize, Vocabulary


class Matcher:
    """Follows one output through a grammar.

    A call that fails leaves it as it was. Different matchers may run on different threads, but one
    matcher takes one call at a time, and raises `InvalidArgumentError` for a second.

    Args:
        vocabulary: The model's tokens. The first matcher on it indexes them, which takes about a
            tenth of a second.
        grammar: What the output must match.
        end_tokens: The ids that end this output, in place of the vocabulary's. An ordinary token
            among them is no longer allowed as text. A new set of them is indexed again.
        engine: `llguidance` computes the same masks with llguidance's matcher, more slowly.

    Raises:
        VocabularyError: The grammar or `end_tokens` names a token that the vocabulary lacks.
    """

    __slots__ = ("_native", "_tokenize")

    def __init__(
        self,
        vocabulary: Vocabulary,
        grammar: Grammar,
        *,
        end_tokens: Iterable[int] | None = None,
        engine: Literal["auto", "llguidance"] = "auto",
    ) -> None:
        self._native = _native.Matcher(
            native_of(vocabulary, _native.Vocabulary),
            native_of(grammar, _native.Grammar),
            end_tokens,
            engine,
        )
        self._tokenize = vocabulary._tokenize

    def compute_mask(self) -> TokenMask:
        """Every token that can come next. It is never empty.

        Raises:
            DeadEndError: No token can. That takes a grammar in llguidance's Lark, or a vocabulary
                that can't spell the rest.
            LimitError: The mask is past the limit `mask-work`.
        """
        return TokenMask(self._native.compute_mask())

    def fill_mask(self, bitmask: Any, row: int = 0) -> None:
        """Writes the mask into a row of `bitmask`, as `fill_next_token_bitmask` does."""
        self._native.fill_mask(as_buffer(bitmask), row)

    def consume(self, token: int) -> None:
        """Moves past a token.

        Raises:
            TokenRefusedError: The mask doesn't allow it.
        """
        self._native.consume(token)

    def validate(self, draft: Iterable[int]) -> int:
        """How many of the draft's first tokens could be consumed in turn. It consumes none."""
        return self._native.validate(draft)

    def rollback(self, count: int) -> None:
        """Takes back the last `count` tokens. A budget gets them back too."""
        self._native.rollback(count)

    def reset(self) -> None:
        """Makes it as new: at the start of a text, with no budget and no healing."""
        self._native.reset()

    def is_accepting(self) -> bool:
        """Whether the text so far matches the grammar in full."""
        return self._native.is_accepting()

    def is_finished(self) -> bool:
        """Whether an end token has been consumed. After one, only end tokens are allowed."""
        return self._native.is_finished()

    def tokens(self) -> list[int]:
        """The tokens consumed so far."""
        return self._native.tokens()

    def vocabulary(self) -> Vocabulary:
        """The vocabulary that its tokens are from, with this matcher's end tokens."""
        return Vocabulary._wrap(self._native.vocabulary(), self._tokenize)

    def forced_bytes(self) -> bytes:
        """The text that must come next, which may end inside a character."""
        return self._native.forced_bytes()

    def fast_forward(self, tokenize: Tokenize | None = None) -> list[int]:
        """Consumes the text that the grammar forces next, and gives its tokens.

        Decode them in one batch with the token before them. It stops where the model could write a
        token that runs past the forced text, so the model never sees a split that is new to it.

        Args:
            tokenize: Gives the ids for a text, with no start or end token. By default it is the
                tokenizer that the vocabulary was read from.
        """
        tokenize = tokenize or self._tokenize
        if tokenize is None:
            raise InvalidArgumentError("the vocabulary has no tokenizer", hint="pass `tokenize`")
        return self._native.fast_forward(tokenize)

    def set_budget(self, tokens: int | None) -> None:
        """Sees to it that the text is complete within `tokens` more, the end token not counted.

        A token is then allowed only if an ending still fits after it. `None` lifts the budget.

        Raises:
            BudgetError: No ending that short is found. The hint names a budget that works.
            UnsupportedError: The grammar is Lark that only llguidance can follow.
        """
        self._native.set_budget(tokens)

    def has_steered(self) -> bool:
        """Whether the budget has taken a token out of a mask."""
        return self._native.has_steered()

    def ending(self) -> list[int]:
        """Few tokens after which an end token is allowed."""
        return self._native.ending()

    def heal(self, prompt: Iterable[int]) -> int:
        """Lets the first token reach back into the prompt, as ` Paris` does after `Capital: `.

        Call it before the first token. It gives how many of the prompt's tokens to decode, and
        `text_start` then says where in the output the grammar's text begins.
        """
        return self._native.heal(prompt)

    def text_start(self) -> int:
        """How many bytes of the output come before the grammar's text. It is 0 without `heal`."""
        return self._native.text_start()

    def prepare(self, work: int | None = None) -> None:
        """Works out masks that may be needed later, as while the prompt is being decoded.

        `work` is in the steps of the limit `mask-work`. The default covers most schemas.
        """
        self._native.prepare(work)

    def clone(self) -> Self:
        """An independent matcher at the same place. `copy.copy` and `copy.deepcopy` do the same."""
        other = object.__new__(type(self))
        other._native, other._tokenize = self._native.copy(), self._tokenize
        return other

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def __repr__(self) -> str:
        return f"<Matcher after {len(self.tokens())} tokens, is_accepting={self.is_accepting()}>"
