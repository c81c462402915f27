"""Bitmasks and logits in tensors."""

import pytest
import torch
from support import allowed_in

from tokenmask import (
    Grammar,
    InvalidArgumentError,
    Matcher,
    Vocabulary,
    allocate_token_bitmask,
    apply_token_bitmask_inplace,
    fill_next_token_bitmask,
    fill_next_token_bitmasks,
)
from tokenmask._internal.arrays import _apply_with_torch

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def random_bitmask(words: int) -> torch.Tensor:
    random = torch.Generator().manual_seed(words)
    return torch.randint(-(2**31), 2**31, (3, words), dtype=torch.int32, generator=random)


def masked(logits: torch.Tensor, bitmask: torch.Tensor, rows: list[int] | None) -> torch.Tensor:
    expected = logits.clone()
    for row in range(len(logits)) if rows is None else rows:
        refused = set(range(logits.shape[1])).difference(allowed_in(bitmask[row]))
        expected[row, sorted(refused)] = -torch.inf
    return expected


def test_a_tensor_is_filled_in_place():
    bitmask = torch.from_numpy(allocate_token_bitmask(2, 257))
    first, second = (Matcher(Vocabulary.bytes(), Grammar.regex(text)) for text in "ab")
    fill_next_token_bitmasks([first, first.clone()], bitmask)
    fill_next_token_bitmask(second, bitmask, 1)
    assert list(map(allowed_in, bitmask)) == [[ord("a")], [ord("b")]]
    for wrong in (bitmask.long(), bitmask.bfloat16(), bitmask.to("meta")):
        with pytest.raises(InvalidArgumentError):
            fill_next_token_bitmask(first, wrong)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [None, [2, 0], []])
@pytest.mark.parametrize(
    "apply, device",
    [
        (apply_token_bitmask_inplace, "cpu"),
        (_apply_with_torch, "cpu"),  # This is the code that runs on a GPU.
        pytest.param(apply_token_bitmask_inplace, "cuda", marks=NO_GPU),
    ],
)
def test_logits_are_masked_in_place(dtype, rows, apply, device):
    for words in (3, 4, 5):
        bitmask = random_bitmask(words)
        for given in (bitmask, bitmask.numpy(), bitmask.to(device)):
            logits = torch.arange(600.0).reshape(3, 2, 100).to(device, dtype)
            expected = masked(logits[:, -1], bitmask, rows)
            apply(logits[:, -1], given, rows)
            assert torch.equal(logits[:, -1], expected) and logits[:, 0].isfinite().all()


def test_one_row_other_layouts_and_autograd():
    bitmask = random_bitmask(4)
    with torch.inference_mode():
        inferred = torch.ones(3, 100, dtype=torch.bfloat16)
    for logits in (torch.ones(100, 3).T, torch.ones(3, 100, requires_grad=True) * 2, inferred):
        expected = masked(logits, bitmask, None)
        apply_token_bitmask_inplace(logits, bitmask)
        assert torch.equal(logits, expected)
    row = torch.ones(100, dtype=torch.float64)
    apply_token_bitmask_inplace(row, bitmask)
    assert torch.equal(row, masked(torch.ones(1, 100).double(), bitmask, None)[0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_logits_on_another_device_are_never_read(dtype):
    """A tensor on the device `meta` has no data, so moving it to the CPU would raise."""
    logits = torch.empty(3, 100, dtype=dtype, device="meta")
    for rows in (None, [1]):
        version = logits._version
        apply_token_bitmask_inplace(logits, random_bitmask(4), rows)
        assert logits._version > version


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_bad_shapes_and_types_are_refused(device):
    logits, bitmask = torch.zeros(3, 100, device=device), random_bitmask(4)
    for arguments in (
        (logits.int(), bitmask),
        (logits[None], bitmask),
        (logits, bitmask.long()),
        (logits, bitmask[:2]),
        (logits, bitmask, [3]),
        (logits, bitmask, [-1]),
    ):
        with pytest.raises(InvalidArgumentError):
            apply_token_bitmask_inplace(*arguments)
