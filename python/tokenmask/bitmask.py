"""Masks for a batch, in the layout and under the names that llguidance and XGrammar use.

A bitmask is an int32 array with a row for each sequence. Token `t` is bit `t % 32` of word
`t // 32`, and a set bit allows it.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from . import _native
from ._internal import arrays
from ._internal.arrays import as_buffer
from ._internal.convert import native_of
from .errors import BatchError, InvalidArgumentError
from .matcher import Matcher

THREADS = min(os.cpu_count() or 1, 8)


def allocate_token_bitmask(batch_size: int, vocab_size: int) -> Any:
    """A bitmask that allows every token, for `len(vocabulary)` tokens or more.

    It is a numpy array, and `torch.from_numpy` makes it a tensor with no copy. If numpy is not
    installed, it is a `memoryview`.
    """
    if batch_size < 1 or vocab_size < 1:
        raise InvalidArgumentError(f"no bitmask has {batch_size} rows of {vocab_size} tokens")
    words = (vocab_size + 31) // 32
    try:
        import numpy
    except ImportError:
        return memoryview(bytearray(b"\xff") * (4 * batch_size * words)).cast(
            "i", (batch_size, words)
        )
    return numpy.full((batch_size, words), -1, dtype=numpy.int32)


def fill_next_token_bitmask(matcher: Matcher, bitmask: Any, row: int = 0) -> None:
    """Writes the matcher's mask into a row of an array, or of a tensor on the CPU.

    Words past the vocabulary are cleared. It raises as `Matcher.compute_mask` does, and the whole
    row is then cleared.
    """
    native_of(matcher, _native.Matcher).fill_mask(as_buffer(bitmask), row)


def fill_next_token_bitmasks(
    matchers: Sequence[Matcher],
    bitmask: Any,
    rows: Iterable[int] | None = None,
    *,
    threads: int | None = None,
) -> None:
    """Writes a row for each matcher, on several threads if the masks are slow.

    Args:
        rows: Each matcher's row. By default they are the first rows, in order. Other rows are left
            as they are.
        threads: The most threads to use. By default there is one for each core, up to eight.

    Raises:
        BatchError: Some masks failed. The others are written all the same.
    """
    failures = _native.fill_masks(
        [native_of(matcher, _native.Matcher) for matcher in matchers],
        as_buffer(bitmask),
        range(len(matchers)) if rows is None else rows,
        THREADS if threads is None else threads,
    )
    if failures:
        raise BatchError(dict(failures))


def apply_token_bitmask_inplace(
    logits: Any, bitmask: Any, rows: Iterable[int] | None = None
) -> None:
    """Sets the logit of each refused token to -inf. Logits past the mask's last word are refused.

    Args:
        logits: A numpy array or a torch tensor of float32, float16 or bfloat16, with one or two
            dimensions. It is not copied, and a tensor on a GPU stays there.
        bitmask: An array or a tensor, on the CPU or on the logits' device. Its row `i` is for row
            `i` of the logits.
        rows: The rows to mask. By default all rows of the logits are.
    """
    arrays.apply(logits, bitmask, rows)
