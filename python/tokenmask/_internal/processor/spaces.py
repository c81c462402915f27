"""Healing for an output that must not start with a space.

After `Answer:`, a model knows ` no` and has hardly seen `no`. A mask that refuses the space leaves
it to choose between two tokens that it finds unlikely, and it often picks the wrong one. If the
space can't be allowed, `no` gets the probability of ` no` instead.
"""

from typing import Any

import numpy

from ...mask import TokenMask
from ...vocabulary import Vocabulary
from ..arrays import apply, as_float32

# Only so many of the likeliest tokens pass their probability on.
_LIKELIEST = 64


def move_probability(
    scores: Any, vocabulary: Vocabulary, plain: TokenMask, healed: TokenMask
) -> None:
    """Changes one row of scores in place. `healed` is the first mask with a space allowed."""
    before = as_float32(scores).copy()
    spaced = before.copy()
    apply(spaced, numpy.asarray(healed.words()) & ~numpy.asarray(plain.words()), None)
    candidates = numpy.flatnonzero(spaced > -numpy.inf)
    moved: dict[int, float] = {}
    for token in candidates[numpy.argsort(-spaced[candidates])[:_LIKELIEST]].tolist():
        twin = _longest_start((vocabulary.token_bytes(token) or b"")[1:], vocabulary, plain)
        # A token that another processor has banned stays banned.
        if twin is not None and twin < len(before) and before[twin] > -numpy.inf:
            moved[twin] = float(numpy.logaddexp(moved.get(twin, before[twin]), spaced[token]))
    for twin, score in moved.items():
        scores[twin] = score


def _longest_start(text: bytes, vocabulary: Vocabulary, mask: TokenMask) -> int | None:
    """The longest allowed token that the text starts with."""
    for length in range(len(text), 0, -1):
        token = vocabulary.token_named(text[:length].decode(errors="ignore"))
        if token is not None and token in mask and not vocabulary.is_special(token):
            return token
    return None
