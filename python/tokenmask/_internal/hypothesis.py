"""The Hypothesis strategy for a grammar's texts.

It draws as Hypothesis's own strategies do, and not through `composite`. Only that way can it
weight a choice, and mark which choices belong together.
"""

from __future__ import annotations

from functools import lru_cache

from hypothesis import reject
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.intervalsets import IntervalSet
from hypothesis.strategies import SearchStrategy

from .. import _native
from ..errors import DeadEndError

_alphabet = lru_cache(maxsize=1024)(IntervalSet)


class Texts(SearchStrategy[str]):
    def __init__(self, sampler: _native.Sampler) -> None:
        super().__init__()
        self._sampler = sampler

    def do_draw(self, data: ConjectureData) -> str:
        try:
            return self._sampler.draw(data, _alphabet)
        except DeadEndError:
            reject()

    def __repr__(self) -> str:
        return "tokenmask.testing.strategy(...)"
