"""Threads share grammars and vocabularies, and long calls release the GIL and can be stopped."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PERSON

from tokenmask import Grammar, Matcher, Vocabulary, allocate_token_bitmask
from tokenmask import fill_next_token_bitmask as fill
from tokenmask import fill_next_token_bitmasks as fill_all
from tokenmask.testing import sample

NUMBERS = Vocabulary([*map(str, range(30_000)), "</s>"], end_tokens=[30_000])
BITMASK = allocate_token_bitmask(1, len(NUMBERS))


@pytest.fixture
def no_forced_switches() -> Iterator[None]:
    """Another thread then runs only when this one releases the GIL."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(interval)


def lets_another_thread_run(call: Callable[[int], object], tries: int) -> bool:
    gate, has_run = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: has_run.append(gate.acquire()))
    other.start()
    gate.release()  # This keeps the GIL.
    for number in range(tries):
        call(number)
        if has_run:
            break
    result = bool(has_run)
    other.join()
    return result


@pytest.mark.usefixtures("no_forced_switches")
def test_compiling_and_masks_release_the_gil():
    matcher = Matcher(NUMBERS, Grammar.regex("[0-9]*7"))
    assert not lets_another_thread_run(lambda _: matcher.is_accepting(), 100_000)
    for call in (
        lambda number: Grammar.json_schema({"maximum": number}),
        lambda _: matcher.compute_mask(),
        lambda _: fill(matcher, BITMASK),
        lambda _: fill_all([matcher], BITMASK),
    ):
        assert lets_another_thread_run(call, 1_000_000)


def test_ctrl_c_stops_a_compile():
    """With its limits lifted, this compile would not end in any useful time."""
    schema = {"type": "string", "pattern": "a[ab]{40}$", "not": {"pattern": "a[a-c]{40}$"}}
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.4)
            Grammar.json_schema(schema, limits={"compile-work": 10**15})
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert sample(Grammar.regex("still works")) == "still works"


def test_threads_get_the_masks_that_one_thread_does():
    vocabulary, grammar = Vocabulary.bytes(), Grammar.json_schema(PERSON)
    start = Matcher(vocabulary, grammar)

    def masks(seed: int) -> list[list[int]]:
        matcher, seen = start.clone(), []
        for byte in sample(grammar, seed).encode():
            seen.append(list(matcher.compute_mask()))
            matcher.consume(byte)
        return seen

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(masks, range(64))) == list(map(masks, range(64)))
