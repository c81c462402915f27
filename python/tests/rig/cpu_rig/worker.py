"""Runs the model through transformers, one request at a time. It also drafts tokens."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM
from vllm.v1.outputs import EMPTY_MODEL_RUNNER_OUTPUT, DraftTokenIds, ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

from .sequence import Sequence


class RigWorker(WorkerBase):
    def init_device(self) -> None:
        self.sequences: dict[str, Sequence] = {}
        self.logits: dict[str, torch.Tensor] = {}
        self.drafts: dict[str, list[int]] = {}

    def load_model(self, **_: Any) -> None:
        path = self.model_config.model
        self.model = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32)

    def get_kv_cache_layer_configs(self) -> dict[str, Any]:
        return {}

    def get_supported_kv_cache_layouts(self) -> list[str]:
        return ["LBHNC"]

    def initialize_from_config(self, *_: Any) -> None:
        """Each sequence has a cache of its own."""

    def compile_or_warm_up_model(self) -> CompilationTimes:
        return CompilationTimes(0.0, 0.0)

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("generate",)

    def reset_encoder_cache(self) -> None:
        """There is no encoder."""

    @torch.inference_mode()
    def execute_model(self, step: Any) -> ModelRunnerOutput | None:
        for name in step.finished_req_ids:
            self.sequences.pop(name, None)
        for new in step.scheduled_new_reqs:
            self.sequences[new.req_id] = Sequence(new.prefill_token_ids, new.sampling_params)
        self.drafts = step.scheduled_spec_decode_tokens
        self.logits = {
            name: self.sequences[name].decode(self.model, list(self.drafts.get(name, [])))
            for name in step.num_scheduled_tokens
        }
        # `None` asks vLLM to compute the masks, and then to call `sample_tokens`.
        return None if self.logits else EMPTY_MODEL_RUNNER_OUTPUT

    @torch.inference_mode()
    def sample_tokens(self, grammar: Any) -> ModelRunnerOutput:
        stride = self.vllm_config.num_speculative_tokens + 1
        masked = grammar.structured_output_request_ids if grammar else []
        sampled = []
        for name, rows in self.logits.items():
            tokens = []
            for index, drafted in enumerate([*self.drafts.get(name, []), None]):
                words = None
                if name in masked:
                    words = grammar.grammar_bitmask[masked.index(name) * stride + index]
                tokens.append(self.sequences[name].sample(rows[index], words))
                if tokens[-1] != drafted:
                    break
            sampled.append(tokens)
        return ModelRunnerOutput(req_ids=list(self.logits), sampled_token_ids=sampled)

    def take_draft_token_ids(self) -> DraftTokenIds:
        length = self.vllm_config.num_speculative_tokens
        drafts = [self.sequences[name].draft(length) for name in self.logits]
        return DraftTokenIds(list(self.logits), drafts)
