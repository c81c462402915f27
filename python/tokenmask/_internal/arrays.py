"""Takes numpy arrays and torch tensors, without importing either package."""

import array as stdlib_array
import sys
from collections.abc import Iterable
from typing import Any

from .. import _native
from ..errors import InvalidArgumentError


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_buffer(array: Any) -> Any:
    """The same memory, behind the buffer protocol."""
    if not _is_tensor(array):
        return array
    try:
        return array.numpy()
    except (TypeError, RuntimeError) as error:
        message = f"the bitmask must be int32 on the CPU, not {array.dtype} on {array.device}"
        raise InvalidArgumentError(message) from error


def as_float32(logits: Any) -> Any:
    """Logits on the CPU, as float32 behind the buffer protocol. They are copied only if need be."""
    if _is_tensor(logits):
        return logits.detach().float().cpu().contiguous().numpy()
    if hasattr(logits, "astype"):
        return logits.astype("float32", order="C", copy=False)
    return stdlib_array.array("f", logits) if isinstance(logits, list | tuple) else logits


def shape_of(array: Any) -> tuple[int, ...]:
    """The shape of an array or a tensor, and `()` for anything else."""
    return tuple(getattr(array, "shape", ()))


def apply(logits: Any, bitmask: Any, rows: Iterable[int] | None) -> None:
    if _is_tensor(logits):
        _apply_to_tensor(logits, bitmask, rows)
    elif getattr(logits, "itemsize", None) == 2 and str(getattr(logits, "dtype", "")) == "bfloat16":
        _native.apply_masks(logits.view("int16"), as_buffer(bitmask), rows, True)
    else:
        _native.apply_masks(logits, as_buffer(bitmask), rows, False)


def _apply_to_tensor(logits: Any, bitmask: Any, rows: Iterable[int] | None) -> None:
    torch = sys.modules["torch"]
    if logits.dim() not in (1, 2) or not logits.is_floating_point():
        message = f"the logits must be rows of floats, not {logits.dtype} of {shape_of(logits)}"
        raise InvalidArgumentError(message)
    # Autograd wouldn't see a change that is made behind its back.
    is_plain = logits.is_cpu and logits.stride(-1) == 1 and not logits.requires_grad
    if is_plain and logits.dtype == torch.bfloat16:
        _native.apply_masks(logits.view(torch.int16).numpy(), as_buffer(bitmask), rows, True)
    elif is_plain and logits.dtype in (torch.float32, torch.float16):
        _native.apply_masks(logits.numpy(), as_buffer(bitmask), rows, False)
    else:
        _apply_with_torch(logits if logits.dim() == 2 else logits[None], bitmask, rows)


def _apply_with_torch(logits: Any, bitmask: Any, rows: Iterable[int] | None) -> None:
    """Works on any device. Only the bitmask moves, which is a sixteenth of the logits or less."""
    torch = sys.modules["torch"]
    words = _words_tensor(bitmask)
    selected = list(range(len(logits)) if rows is None else rows)
    for row in selected:
        if not 0 <= row < min(len(logits), len(words)):
            message = f"no row {row} among {len(logits)} of logits and {len(words)} of the bitmask"
            raise InvalidArgumentError(message)

    width, device = logits.shape[1], logits.device
    words = (words[: len(logits)] if rows is None else words[selected]).to(device)
    bits = 1 << torch.arange(8, dtype=torch.uint8, device=device)
    refused = (words.contiguous().view(torch.uint8).unsqueeze(-1) & bits).flatten(1) == 0
    refused = torch.nn.functional.pad(refused, (0, width - refused.shape[1]), value=True)
    if rows is None:
        logits.masked_fill_(refused, float("-inf"))
    else:
        logits[selected] = logits[selected].masked_fill(refused, float("-inf"))


def _words_tensor(bitmask: Any) -> Any:
    """The bitmask as an int32 tensor of two dimensions."""
    torch = sys.modules["torch"]
    if not _is_tensor(bitmask):
        import numpy

        bitmask = torch.from_numpy(numpy.array(bitmask))
    if bitmask.element_size() != 4 or bitmask.is_floating_point() or bitmask.dim() not in (1, 2):
        message = f"the bitmask must be rows of int32, not {bitmask.dtype} of {shape_of(bitmask)}"
        raise InvalidArgumentError(message)
    return torch.atleast_2d(bitmask.view(torch.int32))
