"""A platform on which vLLM's CUDA wheel serves with no GPU, and none of its kernels.

Only the worker is ours. The API server, the scheduler, the manager of structured outputs and the
parsers are vLLM's own, so this tests an integration with them, but says nothing about speed.
With this folder's parent on `PYTHONPATH`, vLLM finds the entry point beside it.
"""


def platform_class() -> str:
    return "cpu_rig.platform.RigPlatform"
