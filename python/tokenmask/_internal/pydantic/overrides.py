"""Finds the nodes where a user's own code or schema stands between the type and its meaning."""

from collections.abc import Mapping
from typing import Any

from pydantic import WithJsonSchema

# `json_schema_extra` would replace these keywords where the generator has written them.
_KEYWORDS = frozenset(
    "$ref allOf anyOf const enum exclusiveMaximum exclusiveMinimum format items maxItems maxLength"
    " maxProperties maximum minItems minLength minProperties minimum multipleOf not pattern"
    " prefixItems properties propertyNames required type uniqueItems".split()
)


def doubt(node: Mapping[str, Any]) -> str | None:
    """Why Pydantic may refuse a text of this node's schema, if there is such a reason."""
    if _has_own_initialiser(node):
        return "its initialiser is Python code, so it may refuse an output"
    metadata = node.get("metadata", {})
    config = getattr(node.get("cls"), "model_config", {})
    extras = [metadata.get("pydantic_js_extra"), config.get("json_schema_extra")]
    hooks = [
        *metadata.get("pydantic_js_functions", ()),
        *metadata.get("pydantic_js_annotation_functions", ()),
    ]
    if any(map(_replaces_keywords, extras)) or any(map(_is_foreign, hooks)):
        return "its JSON Schema is overridden, so Pydantic may refuse an output"
    return None


def _has_own_initialiser(node: Mapping[str, Any]) -> bool:
    if not (node.get("custom_init") or node.get("post_init")):
        return False
    names = ["__init__"] if node.get("custom_init") else []
    methods = (getattr(node["cls"], name, None) for name in [*names, "model_post_init"])
    return node["type"] == "dataclass" or any(map(_is_foreign, methods))


def _replaces_keywords(extra: Any) -> bool:
    if not isinstance(extra, dict):
        return extra is not None
    return not _KEYWORDS.isdisjoint(extra) or bool(extra.get("additionalProperties"))


def _is_foreign(function: Any) -> bool:
    if isinstance(owner := getattr(function, "__self__", None), WithJsonSchema):
        return owner.mode != "serialization"
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    # Our own hook, for a quote, only narrows a schema.
    return not module.startswith(("pydantic.", "tokenmask."))
