"""Case files: grammars, with texts that must and must not match."""

from __future__ import annotations

import gzip
import json
import os
import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .. import _native
from ..errors import Error, GrammarWarning, InvalidArgumentError
from ..grammar import Grammar

_FIELDS = {
    "name",
    "kind",
    "dialect",
    "grammar",
    "grammar_file",
    "accept",
    "reject",
    "error",
    "note",
}
_KINDS = {
    ".json": "json_schema",
    ".gbnf": "gbnf",
    ".ebnf": "gbnf",
    ".lark": "lark",
    ".regex": "regex",
}

# The line, the kind and text of its `grammar_file`, and the folder for Lark's imports.
_Source = tuple[str, tuple[str, str] | None, str]


@dataclass(frozen=True)
class CaseReport:
    """What running a case showed. It is true if the case has passed."""

    ok: bool
    error: Error | None
    """Why the grammar was refused, or a text could not be run. The case may have asked for it."""
    wrongly_rejected: list[str]
    wrongly_accepted: list[str]

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Case:
    """One line of a case file. `str` gives its name, which suits pytest's `ids=str`."""

    name: str
    accept: list[str]
    reject: list[str]
    error: bool
    """Whether the grammar itself must be refused."""
    _source: _Source = field(repr=False)

    def grammar(self) -> Grammar:
        """Compiles the case's grammar."""
        return Grammar._make(partial(_compile, self._source))

    def run(self) -> CaseReport:
        """Matches each of its texts."""
        ok, error, rejected, accepted = _native.Case(*self._source).run()
        return CaseReport(
            ok, error, [self.accept[at] for at in rejected], [self.reject[at] for at in accepted]
        )

    def __str__(self) -> str:
        return self.name


def _compile(source: _Source) -> _native.Grammar:
    return _native.Case(*source).grammar()


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases of a file that `tokenmask test` reads: one JSON object a line, gzipped if `.gz`.

    Raises:
        InvalidArgumentError: A line is not a case. The message has its number.
    """
    path, cases = Path(path), []
    for number, line in enumerate(_text_of(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line, parse_int=str)
            source = _source_of(line, fields if isinstance(fields, dict) else {}, path.parent)
            cases.append(Case(*_native.Case(*source).fields(), source))
        except (Error, ValueError, OSError, RecursionError) as error:
            raise InvalidArgumentError(f"{path}, line {number}: {error}") from error
        for name in sorted(fields.keys() - _FIELDS):
            message = f"{path}, line {number}: the field {name!r} is ignored"
            warnings.warn(GrammarWarning(message), stacklevel=2)
    return cases


def _text_of(path: Path) -> str:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidArgumentError(f"{path} is not UTF-8 or UTF-16: {error}") from error


def _source_of(line: str, fields: dict[str, Any], folder: Path) -> _Source:
    name = fields.get("grammar_file")
    if name is None or fields.get("grammar") is not None:
        return line, None, os.path.abspath(folder)
    if not isinstance(name, str):
        raise ValueError("`grammar_file` must be a string")
    path = folder / name
    kind = fields.get("kind") or _KINDS.get(path.suffix.lower())
    if not isinstance(kind, str):
        raise ValueError(f"the kind of {name!r} is not known; give the case a `kind`")
    text = _text_of(path)
    if kind == "regex":
        text = text.removesuffix("\n").removesuffix("\r")
    return line, (kind, text), os.path.abspath(path.parent)
