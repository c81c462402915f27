"""Bitmasks in numpy arrays. `integrations/test_torch.py` has tensors."""

import array
import pickle

import ml_dtypes
import numpy
import pytest
from hypothesis import given, strategies
from support import allowed_in

from tokenmask import (
    BatchError,
    DeadEndError,
    Grammar,
    InvalidArgumentError,
    Matcher,
    Vocabulary,
    allocate_token_bitmask,
    apply_token_bitmask_inplace,
    fill_next_token_bitmask,
    fill_next_token_bitmasks,
)

DIGITS = Vocabulary([*map(str, range(99)), "</s>"], end_tokens=[99])
ALL = list(range(128))


def matchers(*patterns: str) -> list[Matcher]:
    return [Matcher(DIGITS, Grammar.regex(pattern)) for pattern in patterns]


def read_only(values: numpy.ndarray) -> numpy.ndarray:
    values.flags.writeable = False
    return values


def test_a_new_bitmask_allows_everything():
    bitmask = allocate_token_bitmask(2, 100)
    assert (bitmask.shape, bitmask.dtype) == ((2, 4), numpy.int32)
    assert allowed_in(bitmask[1]) == ALL
    with pytest.raises(InvalidArgumentError):
        allocate_token_bitmask(0, 100)


def test_one_row_is_filled_and_its_padding_cleared():
    bitmask = allocate_token_bitmask(2, 300)
    fill_next_token_bitmask(*matchers("31|95|"), bitmask, 1)
    assert allowed_in(bitmask[1]) == [3, 9, 31, 95, 99]
    assert (bitmask[0] == -1).all()


@pytest.mark.parametrize("threads", [None, 1, 4])
def test_a_batch_fills_the_rows_that_it_is_given(threads):
    for bitmask in (allocate_token_bitmask(3, 100), allocate_token_bitmask(3, 256)[:, 2:6]):
        fill_next_token_bitmasks(matchers("1", "2"), bitmask, threads=threads)
        assert list(map(allowed_in, bitmask)) == [[1], [2], ALL]
        fill_next_token_bitmasks(matchers("3", "4"), bitmask, [2, 0], threads=threads)
        fill_next_token_bitmasks([], bitmask, threads=threads)
        assert list(map(allowed_in, bitmask)) == [[4], [2], [3]]


def test_a_failure_stays_in_its_row():
    bitmask = allocate_token_bitmask(3, 100)
    with pytest.raises(BatchError) as caught:
        fill_next_token_bitmasks(matchers("1", "x", "2"), bitmask, [1, 2, 0])
    assert list(map(allowed_in, bitmask)) == [[2], [1], []]
    errors = pickle.loads(pickle.dumps(caught.value)).errors
    assert {row: type(error) for row, error in errors.items()} == {2: DeadEndError}


def test_a_batch_with_a_repeat_or_a_bad_row_is_refused():
    bitmask, pair = allocate_token_bitmask(2, 100), matchers("1", "2")
    for batch, rows in ((pair, [0, 0]), (pair, [0]), (pair, [0, 2]), (pair[:1] * 2, None)):
        with pytest.raises(InvalidArgumentError):
            fill_next_token_bitmasks(batch, bitmask, rows)
        assert (bitmask == -1).all()


@pytest.mark.parametrize(
    "bitmask",
    [
        numpy.zeros((1, 3), numpy.int32),
        numpy.zeros((0, 4), numpy.int32),
        numpy.zeros((1, 4), numpy.int64),
        numpy.zeros((1, 4), numpy.float32),
        numpy.zeros((1, 4), numpy.dtype(numpy.int32).newbyteorder()),
        numpy.zeros((1, 1, 4), numpy.int32),
        numpy.zeros((1, 8), numpy.int32)[:, ::2],
        numpy.zeros((2, 4), numpy.int32)[::-1],
        numpy.zeros((2, 4), numpy.int32, order="F"),
        numpy.zeros(17, numpy.uint8)[1:].view(numpy.int32),
        read_only(numpy.zeros((1, 4), numpy.int32)),
        [[0] * 4],
        None,
    ],
)
def test_a_bitmask_that_can_t_be_filled_is_refused(bitmask):
    with pytest.raises(InvalidArgumentError):
        fill_next_token_bitmask(*matchers("1"), bitmask)


@pytest.mark.parametrize("dtype", [numpy.float32, numpy.float16, ml_dtypes.bfloat16])
@given(
    width=strategies.integers(1, 1100),
    words=strategies.integers(1, 36),
    density=strategies.sampled_from([0, 0.01, 0.5, 1]),
    rows=strategies.none() | strategies.lists(strategies.integers(0, 2)),
)
def test_applying_is_what_numpy_computes(dtype, width, words, density, rows):
    random = numpy.random.default_rng(width)
    bits = random.random((3, 32 * words)) < density
    bitmask = numpy.packbits(bits, axis=1, bitorder="little").view(numpy.int32)
    # The logits are a view, so that a write outside them or to a copy would show.
    whole = random.standard_normal((3, width + 2)).astype(dtype)
    expected = whole.copy()
    for row in range(3) if rows is None else rows:
        is_allowed = numpy.pad(bits[row], (0, width))[:width]
        expected[row, 1:-1][~is_allowed] = -numpy.inf
    apply_token_bitmask_inplace(whole[:, 1:-1], read_only(bitmask), rows)
    assert whole.tobytes() == expected.tobytes()


def test_plain_buffers_will_do():
    logits, bitmask = array.array("f", [1, 2, 3]), array.array("i", [0] * 4)
    fill_next_token_bitmask(*matchers("1"), bitmask)
    apply_token_bitmask_inplace(logits, bitmask)
    assert logits.tolist() == [-numpy.inf, 2, -numpy.inf]


def test_logits_that_can_t_be_masked_are_left_as_they_are():
    bitmask = numpy.zeros((2, 4), numpy.int32)
    for logits, rows in (
        (numpy.zeros((2, 100), numpy.float64), None),
        (numpy.zeros((2, 100), numpy.int16), None),
        (numpy.zeros((3, 100), numpy.float32), None),
        (numpy.zeros((2, 100), numpy.float32), [0, 2]),
        (numpy.zeros((2, 100), numpy.float32), [0, -1]),
        (numpy.zeros((100, 2), numpy.float32).T, None),
        (read_only(numpy.zeros((2, 100), numpy.float32)), None),
        (bitmask.view(numpy.float32), None),
    ):
        with pytest.raises(InvalidArgumentError):
            apply_token_bitmask_inplace(logits, bitmask, rows)
        assert not logits.any()
