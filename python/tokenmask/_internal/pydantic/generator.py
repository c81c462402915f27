"""Corrects each node of Pydantic's JSON Schema while it is made.

A *node* is part of a core schema, which is what Pydantic's validators are built from.
"""

import contextlib
import enum
import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import PydanticOmit, SchemaValidator, ValidationError, to_json

from . import flags, formats, members, numbers, times
from .nodes import Schema, both, refused, string, warned
from .overrides import doubt
from .patterns import pattern_schema
from .validators import with_validator

_ASCII = r"[\0-\x7F]*"
_FLOAT = r"-?(0|[1-9]\d{0,17})(\.\d{1,17})?"
_OBJECTS = ("model-fields", "dataclass-args", "typed-dict")


class Generator(GenerateJsonSchema):
    """Pydantic calls the method that is named after each node's type."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.configs: list[dict[str, Any]] = [{}]
        self.nodes: dict[str, Any] = {}

    @property
    def mode(self) -> JsonSchemaMode:
        """An output is validated, whatever a model's `json_schema_mode_override` says."""
        return "validation"

    def setting(self, node: Any, name: str, in_config: str | None = None) -> Any:
        """A node's own setting, or else that of the model around it."""
        return node.get(name, self.configs[-1].get(in_config or name))

    def generate_inner(self, schema: Any) -> Schema:
        self.configs.append(schema.get("config") or self.configs[-1])
        try:
            result = super().generate_inner(schema)
            if schema["type"] in _OBJECTS:
                self.close(self.resolve_ref_schema(result), schema)
            if schema["type"].startswith("function-"):
                result = with_validator(result, schema)
            if schema["type"].endswith("-field") and not self.has_plain_name(schema):
                result = refused("an `AliasPath` into a nested value")
            if (reason := doubt(schema)) is not None:
                result = warned(result, reason)
            return result
        except PydanticOmit:
            if schema["type"].endswith("-field") and self.field_is_required(schema, total=True):
                return refused("a required field that is left out of the schema")
            raise
        finally:
            self.configs.pop()

    def close(self, result: Schema, node: Any) -> None:
        """Pydantic would throw a further key away, so the model shouldn't spend tokens on one."""
        if self.setting(node, "extra_behavior", "extra_fields_behavior") != "allow":
            result["additionalProperties"] = False

    def has_plain_name(self, field: Any) -> bool:
        paths = field.get("validation_alias")
        if not isinstance(paths, list) or self.configs[-1].get("validate_by_name"):
            return True
        return any(isinstance(path, list) and len(path) == 1 for path in paths)

    def definitions_schema(self, schema: Any) -> Schema:
        self.nodes |= {node["ref"]: node for node in schema["definitions"]}
        return super().definitions_schema(schema)

    def resolved(self, node: Any) -> Any:
        return self.nodes.get(node.get("schema_ref"), node)

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def chain_schema(self, schema: Any) -> Schema:
        """A constraint that the first step's type doesn't take itself is a further step."""
        first, *others = schema["steps"]
        result = self.generate_inner(first)
        for step in others:
            if step.get("schema", step)["type"] == "str":
                result = both(result, self.generate_inner(step))
            else:
                result = warned(result, "a later step of its validation may refuse an output")
        return result

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag must be there even if it has a default. It also keeps the choices apart."""
        generated = super().tagged_union_schema(schema)
        result = {"anyOf": generated["oneOf"]}
        if "discriminator" not in generated:
            return warned(result, "the discriminator is Python code, so it may refuse an output")
        return {**result, "required": [generated["discriminator"]["propertyName"]]}

    def dict_schema(self, schema: Any) -> Schema:
        any_value = {"type": "any"}
        values = {"type": "int"} if schema["type"] == "counter" else any_value
        keys = self.resolved(schema.get("keys_schema", any_value))
        keys = {"type": "str"} if keys["type"] == "any" else keys
        if refusal := members.refusal_to_count(schema, keys, self.configs[-1]):
            return refusal
        result = {
            "type": "object",
            "propertyNames": self.keys(keys),
            "additionalProperties": self.generate_inner(schema.get("values_schema", values)),
        }
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        return result

    frozendict_schema = ordered_dict_schema = counter_schema = dict_schema

    def keys(self, node: Any) -> Schema:
        """A key is a string in JSON, from which Pydantic reads the key's type."""
        match node["type"]:
            case "int":
                return numbers.integer_keys(node)
            case "float" if not numbers.constraints(node):
                return string(_FLOAT)
            case "bool":
                return {"enum": ["true", "false"]}
            case "enum" if node.get("sub_type") == "int":
                return {"enum": [str(member.value) for member in node["members"]]}
        return self.generate_inner(node)

    def set_schema(self, schema: Any) -> Schema:
        items = self.resolved(schema.get("items_schema", {"type": "any"}))
        if not members.is_hashable(items, self.nodes):
            return refused("a set of values that Python can't hash")
        if refusal := members.refusal_to_count(schema, items, self.configs[-1]):
            return refusal
        result = super().set_schema(schema)
        # A list or a dict can't be in a set.
        scalars = {"type": ["string", "number", "boolean", "null"]}
        return {**result, "items": result.get("items") or scalars}

    frozenset_schema = set_schema

    def literal_schema(self, schema: Any) -> Schema:
        return self.readable(schema, schema["expected"])

    def enum_schema(self, schema: Any) -> Schema:
        if not issubclass(schema["cls"], enum.Flag):
            return self.readable(schema, schema["members"])
        if (values := flags.combinations(schema["cls"])) is not None:
            return self.readable(schema, values)
        return flags.schema_of_many(schema["cls"])

    def readable(self, node: Any, values: list[Any]) -> Schema:
        """The listed values that Pydantic reads back from JSON. Bytes and tuples are not."""
        validator, kept = SchemaValidator(node), []
        for text in map(to_json, values):
            with contextlib.suppress(ValidationError):
                validator.validate_json(text)
                kept.append(json.loads(text))
        if not kept:
            return refused("a value that Pydantic doesn't read from JSON")
        result: Schema = {"const": kept[0]} if len(kept) == 1 else {"enum": kept}
        return result | {"type": "integer"} if set(map(type, kept)) == {int} else result

    def str_schema(self, schema: Any) -> Schema:
        result: Schema = {"type": "string"}
        for name, keyword in (("min_length", "minLength"), ("max_length", "maxLength")):
            if (bound := self.setting(schema, name, f"str_{name}")) is not None:
                result[keyword] = bound
        if (pattern := schema.get("pattern")) is not None:
            result |= pattern_schema(pattern, self.setting(schema, "regex_engine") or "rust-regex")
        if self.setting(schema, "ascii_only", "str_ascii_only"):
            result["allOf"] = [string(_ASCII)]
        is_stripped = self.setting(schema, "strip_whitespace", "str_strip_whitespace")
        if is_stripped and (result.get("minLength") or pattern is not None):
            return both(result, string(r"(\P{White_Space}([^]*\P{White_Space})?)?"))
        return result

    def bytes_schema(self, schema: Any) -> Schema:
        least, most = schema.get("min_length"), schema.get("max_length")
        match self.configs[-1].get("val_json_bytes", "utf8"):
            case "hex":
                return string(f"([0-9A-Fa-f]{{2}}){{{least or 0},{'' if most is None else most}}}")
            case "base64" if least or most is not None:
                return refused("a bound on the length of bytes in base64")
            case "base64":
                return formats.base64(is_url_safe=True, is_text=False)
        result: Schema = {"type": "string", "minLength": least or 0}
        # The bound is on bytes, and only in ASCII is that the number of characters.
        return result if most is None else result | string(_ASCII) | {"maxLength": most}

    def float_schema(self, schema: Any) -> Schema:
        return numbers.float_schema(schema, self.setting(schema, "allow_inf_nan") is False)

    def decimal_schema(self, schema: Any) -> Schema:
        return numbers.decimal_schema(schema)

    def fraction_schema(self, schema: Any) -> Schema:
        if any(schema.get(name) is not None for name in numbers.KEYWORDS):
            return refused("a bound on a fraction")
        return string(formats.FRACTION)

    def complex_schema(self, schema: Any) -> Schema:
        return string(rf"{_FLOAT}j?|{_FLOAT}(\+(?!-)|(?=-)){_FLOAT}j")

    def date_schema(self, schema: Any) -> Schema:
        return times.date_schema(schema)

    def time_schema(self, schema: Any) -> Schema:
        return times.time_schema(schema)

    def datetime_schema(self, schema: Any) -> Schema:
        return times.datetime_schema(schema)

    def timedelta_schema(self, schema: Any) -> Schema:
        return times.timedelta_schema(schema, bool(self.setting(schema, "strict")))

    def uuid_schema(self, schema: Any) -> Schema:
        return formats.uuid(schema.get("version"))

    def url_schema(self, schema: Any) -> Schema:
        return formats.url(schema)

    multi_host_url_schema = url_schema

    def json_schema(self, schema: Any) -> Schema:
        return refused("JSON inside a string")

    def is_subclass_schema(self, schema: Any) -> Schema:
        return refused("a value that is a class")

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        """Pydantic would drop such a choice from a union, or raise an error with no place."""
        return refused(f"what Pydantic's {error_info} takes")
