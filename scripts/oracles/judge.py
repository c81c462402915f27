"""Asks the programs that define the dialects whether texts match. The tests compare with this.

Each line of stdin is a JSON object with `kind`, `grammar` and `texts`. A Lark grammar may also have
a `path`, for its imports, and a `start` rule. Each line of stdout is the list of verdicts, or the
reason why the grammar was refused, as a string.
"""

import importlib
import json
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

Judge = Callable[[str], bool]


def lark_judge(request: dict[str, Any]) -> Judge:
    lark = importlib.import_module("lark")
    text, start = request["grammar"], request.get("start") or "start"
    # A forest is the same parse with no tree chosen from it, which is quicker.
    parser = lark.Lark(text, start=start, source_path=request.get("path"), ambiguity="forest")
    # Earley's scanner fails on a terminal that is only declared, where it should find no match.
    earley = parser.parser.parser
    match, known = earley.term_matcher, {terminal.name for terminal in parser.terminals}
    earley.term_matcher = lambda term, *rest: match(term, *rest) if term.name in known else None

    def parses(text: str) -> bool:
        try:
            parser.parse(text)
        except lark.UnexpectedInput:
            return False
        except RuntimeError as error:
            # Lark has found the text to match, and fails only to join two of its parses.
            if "multiple start symbol items" not in str(error):
                raise
        return True

    return parses


def regex_judge(request: dict[str, Any]) -> Judge:
    pattern = re.compile(request["grammar"])
    return lambda text: pattern.fullmatch(text) is not None


def xgrammar_judge(request: dict[str, Any]) -> Judge:
    # Matching a string uses neither of these, and they would take gigabytes to install.
    for name in ("torch", "transformers"):
        sys.modules.setdefault(name, MagicMock(__spec__=None, Tensor=type("Tensor", (), {})))
    xgrammar = importlib.import_module("xgrammar")
    if request["kind"] == "gbnf":
        grammar = xgrammar.Grammar.from_ebnf(request["grammar"])
    else:
        grammar = xgrammar.Grammar.from_structural_tag(request["grammar"])
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)
    compiled = compiler.compile_grammar(grammar)

    def matches(text: str) -> bool:
        matcher = xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True)
        return bool(matcher.accept_string(text) and matcher.is_terminated())

    return matches


JUDGES = {
    "lark": lark_judge,
    "regex": regex_judge,
    "gbnf": xgrammar_judge,
    "structural_tag": xgrammar_judge,
}


def main() -> None:
    warnings.simplefilter("ignore")
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            judge = JUDGES[request["kind"]](request)
        except ImportError:
            raise
        except Exception as error:  # noqa: BLE001 - each package refuses in ways of its own
            print(json.dumps(f"{type(error).__name__}: {error}"))
        else:
            print(json.dumps([judge(text) for text in request["texts"]]))


if __name__ == "__main__":
    main()
