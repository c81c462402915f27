"""A tool that is made from a function or from a Pydantic model."""

import inspect
import re
import textwrap
import typing
from collections.abc import Callable
from typing import Annotated, Any

from ...errors import GrammarWarning, InvalidArgumentError, UnsupportedError
from . import adapter_of, schema_of, using_pydantic

# In a docstring of Google's style: a heading, with the indented lines below it.
_ARGUMENTS = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:(?:[ \t]+.*)?(?:\n|\Z))*)", re.M)
# One entry there, such as `city (str): Where.`, with the lines that continue it.
_ENTRY = re.compile(r"^(\w+)(?: *\(.*?\))?:(.*(?:\n[ \t]+.*)*)", re.M)


class PythonTool:
    """The tool's definition in OpenAI's form, and the way from its arguments back to Python."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.name: str = getattr(source, "__name__", "")
        if not self.name or self.name == "<lambda>":
            raise InvalidArgumentError(f"{source!r} has no name", hint="define the tool with `def`")
        is_class = isinstance(source, type)
        self._adapter = adapter_of(source if is_class else _model_of(source))
        parameters, found = schema_of(self._adapter)
        self.warnings = [
            GrammarWarning(f"in the tool {self.name!r}: {one.message}", one.place) for one in found
        ]
        description = parameters.pop("description", "")
        if not is_class:
            description = _ARGUMENTS.sub("", inspect.getdoc(source) or "").strip()
        # Pydantic's titles only repeat the names, and would lengthen the prompt.
        for schema in (parameters, *parameters.get("properties", {}).values()):
            if isinstance(schema, dict):
                schema.pop("title", None)
        function = {"name": self.name, "description": description, "parameters": parameters}
        self.definition = {"type": "function", "function": function}

    def run(self, arguments: str) -> Any:
        """`arguments` is JSON text, which is what the tool's schema was made for."""
        value = self._adapter.validate_json(arguments)
        if isinstance(self._source, type):
            return value
        signature = inspect.signature(self._source)
        bound = signature.bind_partial()
        bound.arguments.update(
            {name: getattr(value, _field(name)) for name in signature.parameters}
        )
        return self._source(*bound.args, **bound.kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source,)


def _field(parameter: str) -> str:
    """A parameter can have a name that a model's field can't, such as `model_config` or `_id`."""
    return f"argument_{parameter}"


def _model_of(function: Callable[..., Any]) -> Any:
    """A Pydantic model with a field for each of the function's parameters."""
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except NameError as error:
        raise UnsupportedError(f"a type of {function.__name__} is unknown: {error}") from error
    section = _ARGUMENTS.search(inspect.getdoc(function) or "")
    entries = _ENTRY.findall(textwrap.dedent(section[1])) if section else []
    descriptions = {name: " ".join(text.split()) for name, text in entries}

    with using_pydantic() as pydantic:
        fields = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                message = f"{function.__name__} takes `{parameter}`, which no schema describes"
                raise UnsupportedError(message, hint="give each parameter a name")
            described = {"description": descriptions[name]} if name in descriptions else {}
            hint = Annotated[hints.get(name, Any), pydantic.Field(alias=name, **described)]  # type: ignore[valid-type]
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[_field(name)] = (hint, default)
        return pydantic.create_model(function.__name__, **fields)
