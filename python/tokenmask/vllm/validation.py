"""The API server's half: what the engine would refuse is a 400 before it gets there."""

from collections.abc import Callable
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
    if _writes_special_tokens(params.structured_outputs, tokenizer):
        params.skip_special_tokens = params.spaces_between_special_tokens = False
    for warning in grammar.warnings():
        logger.warning("a request's grammar has a warning: %s", warning)


def refusing_constraints(to_beam_search_params: Callable[..., Any]) -> Callable[..., Any]:
    """The same method of a request, but for one whose constraint the beam search would ignore."""

    def checked(request: Any, *arguments: Any, **options: Any) -> Any:
        # A parser for tools has put their grammar there by now.
        if request.extract_structured_outputs() is not None:
            raise VLLMValidationError(
                "tokenmask: vLLM's beam search can't follow a constraint or a tool's schema; "
                "leave out `use_beam_search`",
                parameter="use_beam_search",
            )
        return to_beam_search_params(request, *arguments, **options)

    return checked


def _writes_special_tokens(outputs: Any, tokenizer: Any) -> bool:
    """Whether a special token may match a literal. vLLM would leave that out of the text."""
    source = (outputs.grammar or outputs.regex or "").replace("\\", "")
    return any(name in source for name in tokenizer.all_special_tokens) if source else False


def _check_budget(matcher: Matcher, max_tokens: int) -> None:
    try:
        finish_within(matcher, max_tokens)
    except DeadEndError as error:
        hint = "a token in `stop_token_ids` can't be used as text; or turn steering off"
        raise DeadEndError("no output was found that the tokens spell", hint=hint) from error
