"""Tells vLLM that there is a CPU, and which worker to use."""

from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.platforms.interface import Platform, PlatformEnum

# The sampling parameters that the worker lacks, with the values that ask for nothing.
UNSUPPORTED = {
    "logprobs": None,
    "prompt_logprobs": None,
    "allowed_token_ids": None,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "repetition_penalty": 1,
}


class RigPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = device_type = "cpu"
    dist_backend = "gloo"

    @classmethod
    def check_and_update_config(cls, config: Any) -> None:
        config.parallel_config.worker_cls = "cpu_rig.worker.RigWorker"
        config.scheduler_config.async_scheduling = False

    @classmethod
    def validate_request(cls, inputs: Any, params: Any) -> None:
        asked = [name for name, off in UNSUPPORTED.items() if getattr(params, name, off) != off]
        if asked or getattr(params, "bad_words", None):
            raise VLLMValidationError(f"the test worker has no {', '.join(asked) or 'bad_words'}")

    @classmethod
    def import_kernels(cls) -> None:
        """The worker uses none."""

    @classmethod
    def update_block_size_for_backend(cls, config: Any) -> None:
        """The worker has no paged cache."""

    @classmethod
    def is_pin_memory_available(cls) -> bool:
        return False

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return "cpu"

    @classmethod
    def get_device_total_memory(cls, device_id: int = 0) -> int:
        return 4 << 30

    @classmethod
    def uses_standalone_cpu_model_runner(cls) -> bool:
        return False
