"""The items of sets and the keys of dicts, which Python hashes and compares after parsing them."""

from collections.abc import Mapping
from typing import Any

from .nodes import Schema, refused

Node = Mapping[str, Any]

_UNHASHABLE = ("list", "set", "dict", "typed-dict", "deque")
_FOLDS = ("to_lower", "to_upper", "strip_whitespace")


def is_hashable(node: Node, definitions: Mapping[str, Node]) -> bool:
    """Whether each value of a node can be in a set. `any` is narrowed to scalars by the caller."""
    pending, seen = [node], set()
    while pending:
        node = pending.pop()
        if node["type"] in _UNHASHABLE or getattr(node.get("cls"), "__hash__", True) is None:
            return False
        if (name := node.get("schema_ref", "")) in definitions and name not in seen:
            seen.add(name)
            pending.append(definitions[name])
        parts = _parts(node)
        if node["type"] == "tuple" and any(part["type"] == "any" for part in parts):
            return False
        pending += parts
    return True


def _parts(node: Node) -> list[Node]:
    """The nodes whose values go into this one's hash."""
    if node["type"] == "tuple":
        return list(node["items_schema"])
    if node["type"] == "model-fields":
        return list(node["fields"].values())
    if node["type"] == "union":
        return [one[0] if isinstance(one, tuple) else one for one in node["choices"]]
    is_wrapper = node["type"] in ("nullable", "default", "model", "model-field")
    return [node["schema"]] if is_wrapper else []


def refusal_to_count(container: Node, member: Node, config: Node) -> Schema | None:
    """A least length can be enforced only if different texts are different members."""
    if container.get("min_length", 0) < 2:
        return None
    match member["type"]:
        case "int" | "bool" | "date" | "enum":
            return None
        case "str" if not any(member.get(one, config.get(f"str_{one}")) for one in _FOLDS):
            return None
        case "literal" if len(set(member["expected"])) == len(member["expected"]):
            return None
    return refused("a least number of members that can each be written in several ways")
