"""Loading the plug-in into vLLM, with no server."""

import asyncio
import importlib.metadata
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from types import SimpleNamespace

import pytest
import torch
import vllm
from support import allowed_in
from vllm.config import StructuredOutputsConfig
from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser.parser_manager import ParserManager
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.tokenizers.mistral import MistralTokenizer
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.structured_output import StructuredOutputManager, backend_xgrammar

from tokenmask import Grammar, InvalidArgumentError, UnsupportedError, allocate_token_bitmask
from tokenmask.vllm import TESTED_VERSIONS, hooks, validation

[ENTRY_POINT] = importlib.metadata.entry_points(group="vllm.general_plugins", name="tokenmask")
REPLACED = [
    (SamplingParams, "_validate_structured_outputs"),
    (backend_xgrammar, "validate_xgrammar_grammar"),
    (StructuredOutputManager, "_get_backend"),
    (StructuredOutputManager, "_create_grammar"),
    (BeamSearchOfflineMixin, "_init_beam_search_structured_output"),
    (AsyncLLM, "add_request"),
    (ParserManager, "_compose_parser"),
    (ChatCompletionRequest, "to_beam_search_params"),
    (CompletionRequest, "to_beam_search_params"),
]


@pytest.fixture
def load(monkeypatch):
    """Loads the plug-in with a value of its switch. vLLM's own functions come back afterwards."""
    for owner, name in REPLACED:
        monkeypatch.setattr(owner, name, vars(owner)[name])
    monkeypatch.setattr(hooks, "_is_installed", False)

    def load(switch: str) -> None:
        monkeypatch.setenv("TOKENMASK_VLLM", switch)
        ENTRY_POINT.load()()

    return load


@pytest.fixture
def config(tokenizer):
    model = SimpleNamespace(
        tokenizer="test", is_diffusion=False, get_vocab_size=lambda: len(tokenizer) + 64
    )
    return SimpleNamespace(model_config=model, structured_outputs_config=StructuredOutputsConfig())


def functions() -> list[object]:
    return [vars(owner)[name] for owner, name in REPLACED]


def test_it_does_nothing_without_its_switch(load):
    stock = functions()
    load("")
    load("0")
    with pytest.raises(InvalidArgumentError):
        load("yes please")
    assert functions() == stock
    load("1")
    assert set(functions()).isdisjoint(stock) and vllm.__version__ in TESTED_VERSIONS


@pytest.mark.parametrize("owner, name", REPLACED)
def test_a_hook_that_has_changed_or_gone_stops_the_load(load, monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda other: None)
    before = functions()
    with pytest.raises(UnsupportedError, match=f"{name} takes .*{TESTED_VERSIONS[0]}"):
        load("1")
    assert functions() == before
    monkeypatch.delattr(owner, name)
    with pytest.raises(UnsupportedError, match=f"has no .*{name}"):
        load("1")


def test_an_engine_without_the_plug_in_refuses_what_was_validated_with_it(load, config, tokenizer):
    stock = StructuredOutputManager._get_backend
    load("1")
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex="a"))
    for _ in range(2):  # Offline callers use their parameters again.
        params._validate_structured_outputs(
            config.model_config, StructuredOutputsConfig(), tokenizer
        )
    manager = SimpleNamespace(backends={}, vllm_config=config)
    with pytest.raises(ValueError, match="tokenmask"):
        stock(manager, params.structured_outputs._backend)


def test_another_backend_beside_the_switch_is_refused(load, config, tokenizer):
    load("1")
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex="a"))
    other = StructuredOutputsConfig(backend="guidance")
    with pytest.raises(VLLMValidationError, match="only one of them"):
        params._validate_structured_outputs(config.model_config, other, tokenizer)


def test_a_grammar_is_compiled_once_and_off_the_event_loop(load, monkeypatch, config, tokenizer):
    async def stock_add(self, request_id, prompt, params, arrival_time=None) -> None:
        params._validate_structured_outputs(
            config.model_config, config.structured_outputs_config, tokenizer
        )

    def grammar_of(params, config) -> Grammar:
        threads.append(threading.current_thread())
        return Grammar.regex("a")

    threads = []
    monkeypatch.setattr(AsyncLLM, "add_request", stock_add)
    monkeypatch.setattr(validation, "grammar_of", grammar_of)
    load("1")
    processor = SimpleNamespace(tokenizer=tokenizer)
    engine = SimpleNamespace(
        model_config=config.model_config, vllm_config=config, input_processor=processor
    )
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex="a"))
    asyncio.run(AsyncLLM.add_request(engine, "1", {}, params))
    assert len(threads) == 1 and threads[0] is not threading.current_thread()
    assert params.structured_outputs._backend == hooks.BACKEND


@pytest.mark.parametrize("flag, level", [(None, "PARAMETER"), ("auto", "AUTO")])
def test_tools_are_strict_unless_the_flag_says_otherwise(load, flag, level):
    load("1")
    parser = ParserManager.get_parser("hermes", enable_auto_tools=True, tool_strict_level=flag)
    assert parser.tool_strict_level.name == level


@pytest.mark.filterwarnings("ignore")
def test_mistral_s_sentencepiece_tokenizer(load, tmp_path):
    model = files("mistral_common") / "data/mistral_instruct_tokenizer_240323.model.v3"
    (tmp_path / "tokenizer.model.v3").write_bytes(model.read_bytes())
    tokenizer = MistralTokenizer.from_pretrained(tmp_path)
    config = SimpleNamespace(tokenizer="v3", is_diffusion=False, get_vocab_size=lambda: 32_768)
    load("1")
    for regex, keeps_special in [("a+", False), (r"\[TOOL_CALLS\]a", True)]:
        params = SamplingParams(structured_outputs=StructuredOutputsParams(regex=regex))
        params._validate_structured_outputs(config, StructuredOutputsConfig(), tokenizer)
        assert params.skip_special_tokens != keeps_special


def test_offline_beam_search_gets_our_masks(load, config, tokenizer):
    load("1")
    llm = SimpleNamespace(llm_engine=SimpleNamespace(vllm_config=config))
    outputs = StructuredOutputsParams(json={"enum": [1, 2, 3], "not": {"const": 2}})
    parts = BeamSearchOfflineMixin._init_beam_search_structured_output(llm, outputs, tokenizer)
    llm.model_config = config.model_config
    beam = SimpleNamespace(orig_prompt={"type": "token", "prompt_token_ids": [0]}, tokens=[0])
    [(_, allowed)] = BeamSearchOfflineMixin._build_beam_sampling_params(
        llm, [beam], SamplingParams(), *parts
    )
    assert tokenizer.convert_ids_to_tokens(allowed) == ["1", "3"]


def test_threads_fill_the_rows_of_one_tensor(load, config, tokenizer):
    """vLLM does that above 128 requests."""
    load("1")
    manager = SimpleNamespace(backends={}, vllm_config=config, tokenizer=tokenizer)
    backend = StructuredOutputManager._get_backend(manager, hooks.BACKEND)
    bitmask = torch.from_numpy(allocate_token_bitmask(200, config.model_config.get_vocab_size()))

    def fill(row: int) -> None:
        outputs = StructuredOutputsParams(regex=f"{row % 10}x{{{row}}}")
        request = SimpleNamespace(sampling_params=SamplingParams(structured_outputs=outputs))
        StructuredOutputManager._create_grammar(request, backend).fill_bitmask(bitmask, row)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fill, range(200)))
    assert [allowed_in(row) for row in bitmask] == [
        tokenizer.encode(str(n % 10)) for n in range(200)
    ]
