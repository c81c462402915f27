"""`Grammar`: a compiled set of texts."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from . import _native
from ._internal import recipes
from ._internal.convert import json_text, listed, native_of, to_warnings, unicode_text
from ._internal.pydantic import is_python_type, schema_of
from .errors import GrammarWarning
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from ._native import Grammar as NativeGrammar
    from .tools import ToolFormat, Tools

KeyOrder = Literal["schema", "required", "any"]
Whitespace = Literal["bounded", "spaced", "compact", "pretty"]
Numbers = Literal["any", "plain"]
Dialect = Literal["auto", "llguidance", "python"]
Limits = Mapping[str, int]


class Grammar:
    """A compiled set of texts, for any vocabulary. Threads may share it.

    Each constructor raises a `GrammarError`, with the place, for a grammar that is malformed, that
    can't be enforced, that no text matches, or that is past a limit. It issues a `GrammarWarning`
    for what compiles but is probably not meant. `limits` changes limits by their names, as in
    `{"compile-work": 10**8}`.

    Compiling the same source again finds the first result, so there is no need for a cache. A
    pickle holds the source and the options, and is compiled again when it is loaded.
    """

    __slots__ = ("_native", "_notes", "_recipe")
    _native: NativeGrammar
    _notes: list[GrammarWarning]
    _recipe: recipes.Recipe[NativeGrammar]

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("make a Grammar with a class method, such as `Grammar.json_schema`")

    @classmethod
    def _make(
        cls,
        recipe: recipes.Recipe[NativeGrammar],
        notes: Iterable[GrammarWarning] = (),
    ) -> Self:
        self = object.__new__(cls)
        self._native, self._recipe = recipe(), recipe
        self._notes = list(notes)
        return self

    @classmethod
    def _compile(
        cls, kind: str | None, source: str, notes: Iterable[GrammarWarning] = (), **options: Any
    ) -> Self:
        """It issues no warnings. With no `kind`, the source is GBNF or Lark."""
        recipe = partial(recipes.from_source, kind, unicode_text(source), options)
        return cls._make(recipe, notes)

    def _warned(self) -> Self:
        for warning in self.warnings():
            warnings.warn(warning, stacklevel=3)
        return self

    @classmethod
    def json_schema(
        cls,
        schema: Any,
        *,
        for_generating: bool = False,
        key_order: KeyOrder | None = None,
        whitespace: Whitespace | None = None,
        numbers: Numbers | None = None,
        strict: bool | None = None,
        documents: Mapping[str, Any] | None = None,
        sources: Mapping[str, str] | None = None,
        limits: Limits | None = None,
    ) -> Self:
        """The JSON texts that a schema finds valid.

        Args:
            schema: A JSON Schema, as a dict or as JSON text. A request or a `response_format` is
                searched for its schema. Or a Pydantic model, a `TypeAdapter` or a type such as
                `list[Person]`, which stands for the texts that Pydantic accepts for it.
            for_generating: Gives the options that you leave unset the defaults for a grammar that
                a model writes from: optional keys anywhere, plain numbers, and objects that are
                strict unless nothing would then satisfy the schema. A `Turn` and the logits
                processors do this by themselves, and a `Matcher` doesn't.
            key_order: Whether all keys come in the order of `properties` (`schema`), only the
                `required` ones do, or they come in `any` order.
            whitespace: Any ordinary layout (`bounded`), or just that of `json.dumps`: by default
                (`spaced`), with no spaces (`compact`), or with `indent=2` (`pretty`).
            numbers: `plain` leaves out the spellings that lead a model astray, such as `3.14e-1`
                for a number from 0 to 1.
            strict: Whether an object with `properties` takes only the keys that the schema names.
            documents: The documents that `$ref` may name, by URI. Nothing is ever fetched.
            sources: The texts that values with `x-quote` are taken from, by name, unless the schema
                has an `x-source`. Without any, a `Turn` takes the user's messages and tool results.
        """
        schema, notes = schema_of(schema) if is_python_type(schema) else (schema, [])
        return cls._compile(
            "json_schema",
            json_text(schema),
            notes,
            for_generating=for_generating,
            key_order=key_order,
            whitespace=whitespace,
            numbers=numbers,
            strict=strict,
            documents=[(uri, json_text(value)) for uri, value in (documents or {}).items()],
            sources=[(name, unicode_text(text)) for name, text in (sources or {}).items()],
            limits=_limits(limits),
        )._warned()

    @classmethod
    def gbnf(
        cls, source: str, *, start_rule: str | None = None, limits: Limits | None = None
    ) -> Self:
        """A grammar in llama.cpp's GBNF or XGrammar's EBNF. It starts at `root` by default."""
        return cls._compile("gbnf", source, start_rule=start_rule, limits=_limits(limits))._warned()

    @classmethod
    def lark(
        cls,
        source: str,
        *,
        dialect: Dialect = "auto",
        start_rule: str | None = None,
        import_folder: str | os.PathLike[str] | None = None,
        limits: Limits | None = None,
    ) -> Self:
        """A grammar in Lark. It starts at `start` by default.

        It has llguidance's meaning, or that of the `lark` package if llguidance refuses it or
        `dialect` is `python`. In that dialect, `%import` reads the files in `import_folder`.
        """
        return cls._compile(
            "lark",
            source,
            dialect=dialect,
            start_rule=start_rule,
            import_folder=None if import_folder is None else os.path.abspath(import_folder),
            limits=_limits(limits),
        )._warned()

    @classmethod
    def parse(cls, source: str, *, limits: Limits | None = None) -> Self:
        """A grammar in GBNF or in Lark, whichever its first rule or directive is written in."""
        return cls._compile(None, source, limits=_limits(limits))._warned()

    @classmethod
    def regex(
        cls, pattern: str, *, dialect: Dialect = "auto", limits: Limits | None = None
    ) -> Self:
        """The texts that a pattern matches in full.

        It has the meaning of Rust's `regex` crate, or that of `re.fullmatch` if the crate refuses
        it or `dialect` is `python`.
        """
        return cls._compile("regex", pattern, dialect=dialect, limits=_limits(limits))._warned()

    @classmethod
    def choice(cls, options: Iterable[str]) -> Self:
        """Exactly one of some strings."""
        return cls._make(partial(recipes.choice, listed(options, "options")))

    @classmethod
    def structural_tag(
        cls,
        tag: Mapping[str, Any] | str,
        *,
        for_generating: bool = False,
        whitespace: Whitespace | None = None,
        numbers: Numbers | None = None,
        limits: Limits | None = None,
    ) -> Self:
        """One of XGrammar's structural tags, as a dict or as JSON text."""
        return cls._compile(
            "structural_tag",
            json_text(tag),
            for_generating=for_generating,
            whitespace=whitespace,
            numbers=numbers,
            limits=_limits(limits),
        )._warned()

    @classmethod
    def builtin(cls, name: str) -> Self:
        """A ready grammar, such as `json`, `csv` or `sql`. An unknown name's error lists all."""
        return cls._make(partial(recipes.builtin, name))._warned()

    @classmethod
    def compile(
        cls, kind: str, source: str, *, for_generating: bool = False, limits: Limits | None = None
    ) -> Self:
        """A grammar of the kind `json_schema`, `gbnf`, `lark`, `regex` or `structural_tag`."""
        return cls._compile(
            unicode_text(kind), source, for_generating=for_generating, limits=_limits(limits)
        )._warned()

    @classmethod
    def tools(
        cls,
        tools: Tools,
        format: ToolFormat,
        vocabulary: Vocabulary,
        *,
        for_generating: bool = False,
        whitespace: Whitespace | None = None,
        numbers: Numbers | None = None,
        limits: Limits | None = None,
    ) -> Self:
        """One turn of a model that has these tools. `Tools.parse` reads its output.

        The vocabulary says which of the format's markers are special tokens.
        """
        options = {
            "for_generating": for_generating,
            "whitespace": whitespace,
            "numbers": numbers,
            "limits": _limits(limits),
        }
        native_of(tools, _native.Tools)
        parts = (tools._without_functions(), format, recipes.tokens_only(vocabulary))
        return cls._make(partial(recipes.for_tools, *parts, options))._warned()

    def lazy(self, trigger: str, vocabulary: Vocabulary) -> Self:
        """Free text and, if `trigger` comes, this grammar after it."""
        recipe = partial(recipes.lazy, self, trigger, recipes.tokens_only(vocabulary))
        return self._make(recipe, self._notes)

    def after_reasoning(
        self, vocabulary: Vocabulary, *, open: str = "<think>", close: str = "</think>\n\n"
    ) -> Self:
        """Free text between two markers, and then this grammar.

        Pass `open=""` if the prompt ends in the opening marker.
        """
        recipe = partial(
            recipes.after_reasoning, self, open, close, recipes.tokens_only(vocabulary)
        )
        return self._make(recipe, self._notes)

    def warnings(self) -> list[GrammarWarning]:
        """What was noticed while compiling, such as a `format` that is not enforced."""
        return self._notes + to_warnings(self._native.warnings())

    def to_gbnf(self) -> str:
        """GBNF that matches the same texts in stock llama.cpp.

        Raises:
            UnsupportedError: GBNF can't say something, such as `uniqueItems`.
        """
        return self._native.to_gbnf(False)[0]

    def to_lark(self) -> str:
        """Lark that matches the same texts in plain llguidance. It raises as `to_gbnf` does."""
        return self._native.to_lark(False)[0]

    def to_gbnf_lossy(self) -> tuple[str, list[GrammarWarning]]:
        """Like `to_gbnf`, but it loosens what that refuses, and gives a warning for each."""
        text, findings = self._native.to_gbnf(True)
        return text, to_warnings(findings)

    def to_lark_lossy(self) -> tuple[str, list[GrammarWarning]]:
        """Like `to_lark`, but it loosens what that refuses, and gives a warning for each."""
        text, findings = self._native.to_lark(True)
        return text, to_warnings(findings)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._make, (self._recipe, self._notes)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _limits(limits: Limits | None) -> dict[str, int] | None:
    return None if limits is None else dict(limits)
