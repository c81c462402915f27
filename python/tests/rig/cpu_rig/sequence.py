"""One request's tokens, cache and sampling."""

from typing import Any

import numpy
import torch
import transformers


class Sequence:
    def __init__(self, prompt: list[int], params: Any) -> None:
        self.tokens = list(prompt)
        self.prompt_length = len(prompt)
        self.params = params
        self.cache = transformers.DynamicCache()
        self.random = torch.Generator()
        if params.seed is None:
            self.random.seed()
        else:
            self.random.manual_seed(params.seed)

    def decode(self, model: Any, draft: list[int]) -> torch.Tensor:
        """The logits after the last token, and after each token of the draft."""
        rejected = self.cache.get_seq_length() - (len(self.tokens) - 1)
        if rejected > 0:
            self.cache.crop(-rejected)
        new = torch.tensor([(self.tokens + draft)[self.cache.get_seq_length() :]])
        return model(new, past_key_values=self.cache, logits_to_keep=len(draft) + 1).logits[0]

    def sample(self, logits: torch.Tensor, words: Any) -> int:
        """Appends a token. The mask is unpacked here, so that tokenmask doesn't check itself."""
        params, logits = self.params, logits.clone()
        if words is not None:
            bits = numpy.unpackbits(words.view(numpy.uint8), bitorder="little")
            logits[torch.from_numpy(bits[: len(logits)] == 0)] = -torch.inf
        for token, bias in (params.logit_bias or {}).items():
            logits[token] += bias
        if len(self.tokens) - self.prompt_length < params.min_tokens:
            logits[list(params.all_stop_token_ids)] = -torch.inf
        if params.temperature == 0 or not logits.isfinite().any():
            token = logits.argmax()
        else:
            token = torch.multinomial(self.weights(logits), 1, generator=self.random)
        self.tokens.append(int(token))
        return self.tokens[-1]

    def weights(self, logits: torch.Tensor) -> torch.Tensor:
        params, scores = self.params, logits[None] / self.params.temperature
        if params.min_p > 0:
            scores = transformers.MinPLogitsWarper(params.min_p)(None, scores)
        if params.top_k > 0:
            scores = transformers.TopKLogitsWarper(params.top_k)(None, scores)
        if params.top_p < 1:
            scores = transformers.TopPLogitsWarper(params.top_p)(None, scores)
        return scores[0].softmax(0)

    def draft(self, length: int) -> list[int]:
        """What followed the last token when it came before."""
        for start in range(len(self.tokens) - 1, 0, -1):
            if self.tokens[start - 1] == self.tokens[-1]:
                return self.tokens[start : start + length]
        return []
