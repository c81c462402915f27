"""Renders chat templates with Jinja2, set up as Transformers sets it up, for tests to compare with.

Reads {"templates": [source, …], "inputs": [variables, …]} from stdin. Writes a list for each
template, which has for each input {"text": …}, or {"refused": …} if the template raised an
exception on purpose, or {"failed": …} after any other error.
"""

import json
import sys
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Template, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class Refusal(Exception):
    pass


class GenerationTag(Extension):
    """`{% generation %}` marks the model's turns for training, and renders as its contents."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def raise_exception(message: str) -> NoReturn:
    raise Refusal(message)


def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def render(template: Template, variables: dict[str, Any]) -> dict[str, str]:
    defaults = {"tools": None, "documents": None, "add_generation_prompt": True}
    try:
        return {"text": template.render(defaults | variables)}
    except Refusal as refusal:
        return {"refused": str(refusal)}
    except Exception as error:
        return {"failed": repr(error)}


def main() -> None:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = to_json
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)

    job = json.load(sys.stdin.buffer)
    templates = [environment.from_string(source) for source in job["templates"]]
    json.dump([[render(one, each) for each in job["inputs"]] for one in templates], sys.stdout)


if __name__ == "__main__":
    main()
