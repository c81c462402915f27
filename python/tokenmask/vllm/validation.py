"""The API server's half: what the engine would refuse is a 400 before it gets there."""

from typing import Any

from vllm.exceptions import VLLMValidationError

from .._internal.budget import finish_within
from ..errors import DeadEndError, Error, InternalError, InvalidArgumentError
from ..matcher import Matcher
from .backend import logger
from .requests import grammar_of, matcher_of, vocabulary_of, wants_steering


def validate(params: Any, model_config: Any, config: Any, tokenizer: Any) -> None:
    """Makes the request's matcher, as the engine will."""
    try:
        if config.backend not in ("auto", "xgrammar"):
            message = f"the server has both TOKENMASK_VLLM and the backend {config.backend}"
            raise InvalidArgumentError(message, hint="start it with only one of them")
        grammar = grammar_of(params, config)
        vocabulary = vocabulary_of(model_config, tokenizer)
        matcher = matcher_of(vocabulary, grammar, params.stop_token_ids or ())
        if wants_steering(params):
            _check_budget(matcher, params.max_tokens or model_config.max_model_len)
    except InternalError:
        raise
    except Error as error:
        raise VLLMValidationError(f"tokenmask: {error}") from error
    for warning in grammar.warnings():
        logger.warning("a request's grammar has a warning: %s", warning)


def _check_budget(matcher: Matcher, max_tokens: int) -> None:
    try:
        finish_within(matcher, max_tokens)
    except DeadEndError as error:
        hint = "a token in `stop_token_ids` can't be used as text; or turn steering off"
        raise DeadEndError("no output was found that the tokens spell", hint=hint) from error
