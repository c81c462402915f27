"""What a caller can ask for as the output, and how its value is read from the text."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from .._internal.pydantic import adapter_of, is_python_type
from ..grammar import Grammar
from ..tools import Tools


@dataclass(frozen=True)
class Output:
    """A compiled output, which many turns can share."""

    grammar: Grammar | None = None
    tools: Tools | None = None
    schema: str | None = None
    """The JSON Schema to show the model, in place of the grammar's own."""
    validate: Callable[[str], Any] | None = None

    @classmethod
    def of(cls, output: Any) -> Self:
        if isinstance(output, cls):
            return output
        if output is None or isinstance(output, Grammar):
            return cls(output)
        if isinstance(output, Tools):
            return cls(tools=output)
        if isinstance(output, list | tuple):
            raise TypeError("a list is not an output; pass it to `Tools` or to `Grammar.choice`")
        if not is_python_type(output):
            return cls(Grammar.json_schema(output, for_generating=True))
        adapter = adapter_of(output)
        grammar = Grammar.json_schema(adapter, for_generating=True)
        # Pydantic's own schema is the readable one. The grammar's has patterns in place of formats.
        schema = json.dumps(adapter.json_schema(), default=str)
        return cls(grammar, schema=schema, validate=adapter.validate_json)

    def reader(self, is_json: bool) -> Callable[[str], Any]:
        """The function that gives an answer's value. `is_json` is about the request's grammar."""
        answer = self.tools._answer if self.tools else None
        is_json = is_json or (answer is not None and answer._native.has_schema())
        return self.validate or (json.loads if is_json else str)
