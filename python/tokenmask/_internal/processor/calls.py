"""Tells one request from the next.

Tokens alone can't. If a new prompt is the last prompt and its output, it looks exactly like the
next step of the last request. If it is the last prompt and one token, it looks like a draft being
taken back. Neither library has a hook for the start of a request, but each makes some object anew
for it. So a processor looks for that object among the local variables of its callers.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any


@dataclass(frozen=True)
class Call:
    """The library's call that is asking for masks."""

    identity: object
    """An object that no other call has. It is held only weakly."""
    stops: Sequence[int] = ()
    """The tokens at which the call stops, if those are known."""


def locals_of(code: CodeType) -> list[Mapping[str, Any]]:
    """The variables of each call of a function that this thread is inside, the outermost first."""
    found: list[Mapping[str, Any]] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code is code:
            found.insert(0, frame.f_locals)
        frame = frame.f_back
    return found
