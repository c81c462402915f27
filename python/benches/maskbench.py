"""Times masks through Python on MaskBench, beside the packages `llguidance` and `xgrammar`.

A *step* fills one mask and consumes one token. It is *cold*: the engine has never seen the schema,
and reads one text of it. A *request* is all the time from the schema's text to the last step.
"""

import argparse
import contextlib
import gc
import importlib.metadata
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import numpy
from corpus import Case, read_cases, read_tokenizer
from engines import Llguidance, Refused, Tokenmask, XGrammar

import tokenmask


@dataclass(frozen=True)
class Timing:
    """In nanoseconds."""

    start: int
    steps: list[int]


Timings = dict[int, Timing]
"""For each case that an engine takes, by its index."""


def time_case(engine: Any, case: Case) -> Timing:
    before = perf_counter_ns()
    step = engine.start(case.schema)
    timing = Timing(perf_counter_ns() - before, [])
    for token in case.tokens:
        before = perf_counter_ns()
        step(token)
        timing.steps.append(perf_counter_ns() - before)
    return timing


def time_all(tokenizer: Any, cases: list[Case], xgrammar_every: int) -> dict[str, Timings]:
    """The engines take turns, so that a change in the machine's load affects them alike."""
    engines = {
        "tokenmask": (Tokenmask(tokenizer), 1),
        "llguidance": (Llguidance(tokenizer), 1),
        "xgrammar": (XGrammar(tokenizer), xgrammar_every),
    }
    timings: dict[str, Timings] = {name: {} for name in engines}
    gc.disable()
    for index, case in enumerate(cases):
        for name, (engine, every) in engines.items():
            if index % every == 0:
                with contextlib.suppress(Refused):
                    timings[name][index] = time_case(engine, case)
    return timings


def compare(peer: str, ours: Timings, theirs: Timings) -> dict[str, float]:
    """Prints the figures on the cases that both take, and gives the ratios of the means."""
    both = sorted(ours.keys() & theirs.keys())
    print(f"\nBeside {peer} {importlib.metadata.version(peer)}, on {len(both)} schemas:")
    titles = ("our mean", "p50", "p99", "its mean", "p50", "p99", "ratio")
    print(" " * 16 + "".join(f"{title:>10}" for title in titles))
    ratios = {}
    for name, unit, scale in (("cold_step", "µs", 1e3), ("request", "ms", 1e6)):
        figures: list[Any] = []
        for timings in (ours, theirs):
            if name == "cold_step":
                times = [step for index in both for step in timings[index].steps]
            else:
                times = [timings[index].start + sum(timings[index].steps) for index in both]
            scaled = numpy.array(times) / scale
            figures += [scaled.mean(), *numpy.percentile(scaled, [50, 99])]
        ratio = ratios[f"{name}_vs_{peer}"] = round(float(figures[3] / figures[0]), 2)
        print(f"{name}, {unit}".ljust(16) + "".join(f"{one:10.1f}" for one in [*figures, ratio]))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vocabulary", type=Path, help="ggml-vocab-llama-bpe.gguf")
    parser.add_argument("corpus", type=Path, help="maskbench.jsonl.gz")
    parser.add_argument("--every", type=int, default=4, help="take each nth schema")
    parser.add_argument(
        "--xgrammar-every", type=int, default=10, help="give each nth of those to xgrammar"
    )
    parser.add_argument("--json", action="store_true", help="end on one line of ratios")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore", tokenmask.GrammarWarning)
    tokenizer = read_tokenizer(arguments.vocabulary)
    cases = read_cases(arguments.corpus, tokenizer, arguments.every)
    timings = time_all(tokenizer, cases, arguments.xgrammar_every)
    print(f"{len(cases)} schemas, on {tokenizer.get_vocab_size()} tokens")
    ratios: dict[str, float] = {}
    for peer in ("llguidance", "xgrammar"):
        ratios |= compare(peer, timings["tokenmask"], timings[peer])
    if arguments.json:
        print(json.dumps(ratios))


if __name__ == "__main__":
    main()
