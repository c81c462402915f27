"""The plug-in that makes tokenmask vLLM's backend for structured outputs and tool calls.

vLLM loads it in each of its processes, and it does nothing unless `TOKENMASK_VLLM=1` is set.
"""

from .switches import read_switch

__all__ = ["TESTED_VERSIONS", "register"]

TESTED_VERSIONS = ("0.36.0",)


def register() -> None:
    """The entry point. It raises `UnsupportedError` if this vLLM lacks the hooks that it needs."""
    if read_switch("TOKENMASK_VLLM"):
        from .hooks import install

        install()
