"""Writes the repository's grammars and cases into a folder, as seeds for the fuzz targets."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = {"json_schema": "json", "gbnf": "gbnf", "lark": "lark", "regex": "patterns"}
TOOLS = [{"name": "f", "parameters": {"properties": {"a": {"type": "string"}, "b": {}}}}]
STYLES = ["json", "gemma", "qwen_xml", "kimi_k3_xml", "cohere_xml", "minimax_m3_xml"]
TAG = {"type": "tag", "begin": "<a>", "content": {"type": "any_text"}, "end": ["</a>", ";"]}
TAG_FORMATS = [
    {"type": "triggered_tags", "triggers": ["<"], "tags": [TAG], "at_least_one": True},
    {"type": "tags_with_separator", "separator": ",", "tags": [TAG]},
    {"type": "dispatch", "rules": [["a", {"type": "regex", "pattern": "b+"}]], "excludes": ["c"]},
    {"type": "repeat", "min": 1, "max": 3, "content": {"type": "or", "elements": [TAG]}},
    *({"type": "json_schema", "json_schema": TOOLS[0]["parameters"], "style": s} for s in STYLES),
]
OTHER_JSON = [
    {"tools": TOOLS, "format": "qwen3.5", "tool_choice": "auto"},
    {"tools": TOOLS, "format": {"start": "<", "calls": ["{name}({arguments})"], "separator": ";"}},
    {"name": "a", "kind": "regex", "grammar": "a+", "accept": ["a"], "reject": [""]},
    {
        "decoder": {"type": "ByteLevel"},
        "added_tokens": [{"id": 2, "content": "</s>", "special": True}],
        "model": {"type": "BPE", "vocab": {"a": 0, "<0x0A>": 1}},
    },
]


def seeds() -> Iterator[tuple[str, str]]:
    """Each seed, after the name of its target."""
    for target in ("gbnf", "lark"):
        for path in ROOT.glob(f"grammars/*.{target}"):
            yield target, path.read_text(encoding="utf-8")
    for path in ROOT.glob("grammars/*.lark"):
        yield "python", path.read_text(encoding="utf-8")
    for path in ROOT.glob("tests/cases/*.jsonl"):
        for case in map(json.loads, path.read_bytes().splitlines()):
            source = case["grammar"]
            text = source if isinstance(source, str) else json.dumps(source)
            yield case.get("dialect") or TARGETS[case["kind"]], text
            for pattern in re.findall(r'"pattern": ("(?:[^"\\]|\\.)*")', text):
                yield "patterns", json.loads(pattern)
    for tag in TAG_FORMATS:
        yield "structural_tag", json.dumps(tag)
    for document in OTHER_JSON:
        yield "json", json.dumps(document)


def main() -> None:
    for target, text in seeds():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        content = text.encode()
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main()
