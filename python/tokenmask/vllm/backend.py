"""The engine's half: vLLM's interfaces for a backend, and for one request's grammar."""

import logging
from typing import Any

from vllm.v1.structured_output.backend_types import (
    StructuredOutputBackend,
    StructuredOutputGrammar,
)

from .._internal.serving import Constraint
from ..errors import BudgetError
from ..matcher import Matcher
from .requests import compile_key, grammar_of, matcher_of, vocabulary_of, wants_steering

# vLLM prints only the loggers that are below its own.
logger = logging.getLogger("vllm.tokenmask")


class SteeredConstraint(Constraint):
    """Keeps its matcher's budget at what the request has left.

    vLLM's own parser follows the reasoning, and the grammar sees none of its tokens. So the budget
    is known only when the first mask is asked for.
    """

    def __init__(self, matcher: Matcher, request: Any, vllm_config: Any) -> None:
        super().__init__(matcher, logger)
        self._request = request
        room = vllm_config.model_config.max_model_len - request.num_prompt_tokens
        self._text_tokens = min(request.max_tokens, room) - 1  # vLLM counts the end token.
        self._draft_tokens = vllm_config.num_speculative_tokens
        self._is_settled = False

    def before_mask(self) -> None:
        if self._is_settled:
            return
        left = self._text_tokens - self._request.num_output_tokens
        if self._request.structured_output_request.reasoning_ended is False:
            # The reasoning ends somewhere in a draft, which may yet be rejected.
            left -= self._draft_tokens + len(self.tokens)
        else:
            self._is_settled = True
        try:
            self.matcher.set_budget(max(left, 0))
        except BudgetError:
            # The reasoning has left too few tokens. The output is cut off, and vLLM says so.
            self.matcher.set_budget(None)


class RequestGrammar(StructuredOutputGrammar):
    """Follows one request. No method raises, since an exception here stops the whole server."""

    def __init__(self, constraint: Constraint) -> None:
        self._constraint = constraint

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        return self._constraint.accept(tokens)

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self._constraint.validate(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self._constraint.rollback(num_tokens)

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        self._constraint.fill(bitmask, batch_index)

    def is_terminated(self) -> bool:
        return self._constraint.is_finished()

    def reset(self) -> None:
        self._constraint.rollback(len(self._constraint.tokens))


class Backend(StructuredOutputBackend):
    """Makes the grammars of one engine. It runs on vLLM's threads for compiling."""

    def for_request(self, request: Any) -> RequestGrammar:
        """An exception here fails only this request."""
        params, config = request.sampling_params, self.vllm_config
        try:
            grammar = grammar_of(params, config.structured_outputs_config)
            vocabulary = vocabulary_of(config.model_config, self.tokenizer)
            matcher = matcher_of(vocabulary, grammar, params.all_stop_token_ids)
            if wants_steering(params):
                return RequestGrammar(SteeredConstraint(matcher, request, config))
            return RequestGrammar(Constraint(matcher, logger))
        except Exception:
            logger.exception("the grammar of request %s doesn't compile", request.request_id)
            raise

    def compile_grammar(
        self, request_type: Any, grammar_spec: str, stop_token_ids: set[int] | None = None
    ) -> RequestGrammar:
        is_spaced = self.vllm_config.structured_outputs_config.disable_any_whitespace
        grammar = compile_key(request_type.name, grammar_spec, is_spaced)
        vocabulary = vocabulary_of(self.vllm_config.model_config, self.tokenizer)
        matcher = matcher_of(vocabulary, grammar, stop_token_ids or ())
        return RequestGrammar(Constraint(matcher, logger))

    def destroy(self) -> None:
        """There is nothing to release but memory."""
