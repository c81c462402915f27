"""Puts the backend into vLLM, which has no registry of backends, by replacing some functions.

They are private to vLLM, so `check` compares them with what the plug-in was written for.
"""

import asyncio
import importlib
import inspect
from contextvars import ContextVar
from typing import Any

import vllm

from .. import __version__
from ..errors import UnsupportedError
from . import TESTED_VERSIONS
from .switches import read_switch

# A request carries this name from the API server to an engine. An engine without the plug-in
# fails the request, where the name `xgrammar` would let it enforce less than was validated.
BACKEND = "tokenmask"

_PACKAGE = "vllm.v1.structured_output"
_BEAM_SEARCH = "vllm.entrypoints.generate.beam_search.offline"
_PARSERS = "vllm.parser.parser_manager"
_ASYNC_ENGINE = "vllm.v1.engine.async_llm"
_REQUESTS = {
    "vllm.entrypoints.openai.chat_completion.protocol": "ChatCompletionRequest",
    "vllm.entrypoints.openai.completion.protocol": "CompletionRequest",
}
# A last `...` stands for any further parameters, which the plug-in only passes on.
_PARAMETERS = {
    f"{_ASYNC_ENGINE}:AsyncLLM.add_request": "self, request_id, prompt, params, ...",
    f"{_PARSERS}:ParserManager._compose_parser": (
        "tool_parser_name, reasoning_parser_name, enable_auto_tools, model_name, is_harmony, "
        "tool_strict_level, tokenizer"
    ),
    **{f"{at}:{name}.to_beam_search_params": "self, ..." for at, name in _REQUESTS.items()},
    **{f"{at}:{name}.extract_structured_outputs": "self" for at, name in _REQUESTS.items()},
    f"{_BEAM_SEARCH}:BeamSearchOfflineMixin._init_beam_search_structured_output": (
        "self, structured_outputs, tokenizer"
    ),
    "vllm.sampling_params:SamplingParams._validate_structured_outputs": (
        "self, model_config, structured_outputs_config, tokenizer"
    ),
    f"{_PACKAGE}.backend_xgrammar:validate_xgrammar_grammar": "sampling_params",
    f"{_PACKAGE}:StructuredOutputManager._get_backend": "self, backend_name",
    f"{_PACKAGE}:StructuredOutputManager._create_grammar": "request, backend",
    f"{_PACKAGE}.request:get_structured_output_key": "params",
    f"{_PACKAGE}.backend_types:StructuredOutputGrammar.accept_tokens": "self, request_id, tokens",
    f"{_PACKAGE}.backend_types:StructuredOutputGrammar.validate_tokens": "self, tokens",
    f"{_PACKAGE}.backend_types:StructuredOutputGrammar.rollback": "self, num_tokens",
    f"{_PACKAGE}.backend_types:StructuredOutputGrammar.fill_bitmask": "self, bitmask, batch_index",
}

_is_installed = False
# The parameters that this task has already validated, on another thread.
_validated: ContextVar[Any] = ContextVar("validated", default=None)


def check() -> None:
    """Raises `UnsupportedError` if a function that the plug-in replaces or calls has changed."""
    for path, expected in _PARAMETERS.items():
        module, _, names = path.partition(":")
        try:
            found: Any = importlib.import_module(module)
            for name in names.split("."):
                found = getattr(found, name)
        except (ImportError, AttributeError) as error:
            raise _unsupported(f"it has no {path}") from error
        parameters = ", ".join(inspect.signature(found).parameters)
        is_open = expected.endswith("...") and parameters.startswith(expected.removesuffix("..."))
        if parameters != expected and not is_open:
            raise _unsupported(f"its {path} takes ({parameters}), not ({expected})")


def _unsupported(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"tokenmask {__version__} can't plug into vLLM {vllm.__version__}: {cause}",
        hint=f"use vLLM {' or '.join(TESTED_VERSIONS)}, or unset TOKENMASK_VLLM",
    )


def install() -> None:
    global _is_installed
    if _is_installed:
        return
    check()
    read_switch("TOKENMASK_VLLM_STEER")  # A bad value should stop the server as it starts.
    from .backend import Backend, RequestGrammar, logger

    if missing := Backend.__abstractmethods__ | RequestGrammar.__abstractmethods__:
        raise _unsupported(f"its backends need {', '.join(sorted(missing))}")
    _hook_api_server()
    _hook_event_loop()
    _hook_tools()
    _hook_engine()
    _hook_beam_search()
    _is_installed = True
    logger.info("tokenmask %s is the backend for structured outputs", __version__)
    if vllm.__version__.partition("+")[0] not in TESTED_VERSIONS:
        logger.warning("tokenmask was tested only with vLLM %s", ", ".join(TESTED_VERSIONS))


def _hook_api_server() -> None:
    from .validation import validate

    xgrammar: Any = importlib.import_module(f"{_PACKAGE}.backend_xgrammar")
    params_class: Any = importlib.import_module("vllm.sampling_params").SamplingParams
    stock_validate = params_class._validate_structured_outputs

    def validate_structured_outputs(
        self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
    ) -> None:
        outputs = self.structured_outputs
        if outputs is None or structured_outputs_config is None or _validated.get() is self:
            return
        if outputs._backend == BACKEND:  # The caller has used these parameters before.
            outputs._backend = None
        stock_validate(self, model_config, structured_outputs_config, tokenizer)
        validate(self, model_config, structured_outputs_config, tokenizer)
        outputs._backend = BACKEND

    # vLLM's own checks still run, but XGrammar's opinion of the grammar no longer counts.
    xgrammar.validate_xgrammar_grammar = lambda sampling_params: None
    params_class._validate_structured_outputs = validate_structured_outputs


def _hook_event_loop() -> None:
    """vLLM validates a request on its event loop, where a slow compile would stall every stream."""
    engine: Any = importlib.import_module(_ASYNC_ENGINE).AsyncLLM
    stock_add = engine.add_request

    async def add_request(
        self: Any, request_id: str, prompt: Any, params: Any, *others: Any, **options: Any
    ) -> Any:
        if getattr(params, "structured_outputs", None) is not None:
            await asyncio.to_thread(
                params._validate_structured_outputs,
                self.model_config,
                self.vllm_config.structured_outputs_config,
                self.input_processor.tokenizer,
            )
        earlier = _validated.set(params)
        try:
            return await stock_add(self, request_id, prompt, params, *others, **options)
        finally:
            _validated.reset(earlier)

    engine.add_request = add_request


def _hook_tools() -> None:
    """By default, vLLM passes on only the schemas of the tools that say `"strict": true`."""
    manager: Any = importlib.import_module(_PARSERS).ParserManager
    stock_compose = manager._compose_parser.__func__

    def compose_parser(cls: Any, /, *, tool_strict_level: str | None, **options: Any) -> Any:
        return stock_compose(cls, tool_strict_level=tool_strict_level or "parameter", **options)

    manager._compose_parser = classmethod(compose_parser)


def _hook_engine() -> None:
    from .backend import Backend

    def get_backend(self: Any, backend_name: str) -> Any:
        if BACKEND not in self.backends:
            size = self.vllm_config.model_config.get_vocab_size()
            self.backends[BACKEND] = Backend(self.vllm_config, self.tokenizer, size)
        return self.backends[BACKEND]

    manager: Any = importlib.import_module(_PACKAGE).StructuredOutputManager
    manager._get_backend = get_backend
    manager._create_grammar = staticmethod(lambda request, backend: backend.for_request(request))


def _hook_beam_search() -> None:
    """`LLM.beam_search` makes a backend of its own. The server's beam search uses none at all."""
    from vllm.v1.structured_output.utils import allocate_token_bitmask

    from .backend import Backend
    from .requests import key_of
    from .validation import refusing_constraints

    def prepare(self: Any, structured_outputs: Any, tokenizer: Any) -> tuple[Any, Any, Any]:
        config = self.llm_engine.vllm_config
        size = config.model_config.get_vocab_size()
        backend = Backend(config, tokenizer, size)
        return backend, key_of(structured_outputs), allocate_token_bitmask(1, size)

    mixin: Any = importlib.import_module(_BEAM_SEARCH).BeamSearchOfflineMixin
    mixin._init_beam_search_structured_output = prepare
    for module, name in _REQUESTS.items():
        request = getattr(importlib.import_module(module), name)
        request.to_beam_search_params = refusing_constraints(request.to_beam_search_params)
