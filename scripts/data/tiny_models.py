"""Writes tiny GGUF models with random weights, to test how each kind of model is handled.

They write nonsense, but the nonsense depends on every token before it, so it shows a fault in
the cache. All share one SentencePiece vocabulary: the bytes, a few words and some special tokens.
"""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

LAYERS, WIDTH, HIDDEN, HEADS = 2, 64, 128, 2
WINDOW = 32

CONTROL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "[INST]", "[/INST]", "<｜User｜>"]
MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|channel>", "<channel|>"]
WORDS = ["▁", "a", "b", "c", "ab", "abc", '"', "}", '"}']

CHATML = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n"
)

Setting = bool | int | float | str | list[int] | list[str]
Vocabulary = list[tuple[str, gguf.TokenType]]

VOCABULARY: Vocabulary = [
    ("<unk>", gguf.TokenType.UNKNOWN),
    *((name, gguf.TokenType.CONTROL) for name in CONTROL),
    *((name, gguf.TokenType.USER_DEFINED) for name in MARKERS),
    *((f"<0x{byte:02X}>", gguf.TokenType.BYTE) for byte in range(256)),
    *((word, gguf.TokenType.NORMAL) for word in WORDS),
]


class Weights:
    """Each tensor depends only on its name, so models that share a layout compute the same."""

    def __init__(self) -> None:
        self.tensors: dict[str, NDArray[np.float32]] = {}

    def random(self, name: str, *shape: int, gain: float = 1.0) -> None:
        values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape)
        self.tensors[name] = (values * gain / shape[-1] ** 0.5).astype(np.float32)

    def constant(self, name: str, *shape: int, value: float = 1.0) -> None:
        self.tensors[name] = np.full(shape, value, np.float32)


def attention(weights: Weights, block: str) -> None:
    weights.constant(f"{block}.attn_norm.weight", WIDTH)
    for part in ("q", "k", "v"):
        weights.random(f"{block}.attn_{part}.weight", WIDTH, WIDTH)
    weights.random(f"{block}.attn_output.weight", WIDTH, WIDTH, gain=2)


def head_norms(weights: Weights, block: str) -> None:
    for part in ("q", "k"):
        weights.constant(f"{block}.attn_{part}_norm.weight", WIDTH // HEADS)


def feed_forward(weights: Weights, block: str) -> None:
    weights.constant(f"{block}.ffn_norm.weight", WIDTH)
    weights.random(f"{block}.ffn_gate.weight", HIDDEN, WIDTH)
    weights.random(f"{block}.ffn_up.weight", HIDDEN, WIDTH)
    weights.random(f"{block}.ffn_down.weight", WIDTH, HIDDEN)


def llama_layer(weights: Weights, layer: int) -> None:
    attention(weights, f"blk.{layer}")
    feed_forward(weights, f"blk.{layer}")


def gemma_layer(weights: Weights, layer: int) -> None:
    llama_layer(weights, layer)
    head_norms(weights, f"blk.{layer}")
    for part in ("post_attention", "post_ffw"):
        weights.constant(f"blk.{layer}.{part}_norm.weight", WIDTH)


def lfm2_layer(weights: Weights, layer: int) -> None:
    """The first layer is a convolution, which keeps a state, and the others are attention."""
    block = f"blk.{layer}"
    feed_forward(weights, block)
    if layer > 0:
        attention(weights, block)
        head_norms(weights, block)
        return
    weights.constant(f"{block}.attn_norm.weight", WIDTH)
    weights.random(f"{block}.shortconv.conv.weight", WIDTH, 3)
    weights.random(f"{block}.shortconv.in_proj.weight", 3 * WIDTH, WIDTH)
    weights.random(f"{block}.shortconv.out_proj.weight", WIDTH, WIDTH)


def mamba_layer(weights: Weights, layer: int) -> None:
    block, inner, state, rank = f"blk.{layer}", 2 * WIDTH, 16, 4
    weights.constant(f"{block}.attn_norm.weight", WIDTH)
    weights.random(f"{block}.ssm_in.weight", 2 * inner, WIDTH)
    weights.random(f"{block}.ssm_conv1d.weight", inner, 4)
    weights.constant(f"{block}.ssm_conv1d.bias", inner, value=0)
    weights.random(f"{block}.ssm_x.weight", rank + 2 * state, inner)
    weights.random(f"{block}.ssm_dt.weight", inner, rank)
    weights.constant(f"{block}.ssm_dt.bias", inner, value=-2)
    # Near zero, so that the state remembers far back.
    weights.constant(f"{block}.ssm_a", inner, state, value=-0.05)
    weights.constant(f"{block}.ssm_d", inner)
    weights.random(f"{block}.ssm_out.weight", WIDTH, inner)


LAYER_WRITERS: dict[str, Callable[[Weights, int], None]] = {
    "llama": llama_layer,
    "dream": llama_layer,
    "gemma3": gemma_layer,
    "gemma-embedding": gemma_layer,
    "lfm2": lfm2_layer,
    "mamba": mamba_layer,
}


@dataclass
class Model:
    architecture: str = "llama"
    # A key that starts with a dot follows the architecture's name.
    settings: dict[str, Setting] = field(default_factory=dict)
    vocabulary: Vocabulary = field(default_factory=lambda: VOCABULARY)

    def metadata(self) -> dict[str, Setting]:
        return {
            ".context_length": 4096,
            ".block_count": LAYERS,
            ".embedding_length": WIDTH,
            ".feed_forward_length": HIDDEN,
            ".attention.head_count": HEADS,
            ".attention.head_count_kv": HEADS,
            ".attention.layer_norm_rms_epsilon": 1e-5,
            "tokenizer.ggml.model": "llama",
            "tokenizer.ggml.tokens": [text for text, _ in self.vocabulary],
            "tokenizer.ggml.token_type": [int(kind) for _, kind in self.vocabulary],
            "tokenizer.ggml.add_bos_token": False,
            "tokenizer.ggml.add_space_prefix": False,
            "tokenizer.chat_template": CHATML,
            **self.settings,
        }

    def weights(self) -> Weights:
        weights = Weights()
        weights.random("token_embd.weight", len(self.vocabulary), WIDTH, gain=4)
        weights.random("output.weight", len(self.vocabulary), WIDTH, gain=3)
        last_norm = "token_embd_norm" if self.architecture == "lfm2" else "output_norm"
        weights.constant(f"{last_norm}.weight", WIDTH)
        for layer in range(LAYERS):
            LAYER_WRITERS[self.architecture](weights, layer)
        return weights

    def write(self, path: Path) -> None:
        writer = gguf.GGUFWriter(path, self.architecture)
        for key, value in self.metadata().items():
            name = self.architecture + key if key.startswith(".") else key
            is_count = type(value) is int and not key.startswith("general.sampling.")
            kind = gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value)
            writer.add_key_value(name, value, kind)
        for name, tensor in self.weights().tensors.items():
            writer.add_tensor(name, tensor)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def suppressing(*names: str) -> Model:
    ids = [index for index, (text, _) in enumerate(VOCABULARY) if text in names]
    return Model(settings={"tokenizer.ggml.suppress_tokens": ids})


def recommending(**settings: Setting) -> Model:
    return Model(settings={f"general.sampling.{key}": value for key, value in settings.items()})


SLIDING: dict[str, Setting] = {".attention.sliding_window": WINDOW}
HYBRID: dict[str, Setting] = {".shortconv.l_cache": 3, ".attention.head_count_kv": [0, HEADS]}
RECURRENT: dict[str, Setting] = {
    ".attention.head_count": 0,
    ".attention.head_count_kv": 0,
    ".ssm.conv_kernel": 4,
    ".ssm.inner_size": 2 * WIDTH,
    ".ssm.state_size": 16,
    ".ssm.time_step_rank": 4,
}

MODELS = {
    # Each kind of cache.
    "full": Model(),
    "sliding": Model("gemma3", SLIDING | {".attention.sliding_window_pattern": 2}),
    "hybrid": Model("lfm2", HYBRID),
    "hybrid-sliding": Model("lfm2", HYBRID | SLIDING),
    "recurrent": Model("mamba", RECURRENT),
    # Models that don't write text.
    "embedding": Model("gemma-embedding", SLIDING),
    "pooled": Model(settings={".pooling_type": 3}),
    "bidirectional": Model(settings={".attention.causal": False}),
    "diffusion": Model("dream"),
    # Files on which llama.cpp would abort.
    "duplicate-token": Model(vocabulary=[*VOCABULARY, VOCABULARY[-1]]),
    "no-blocks": Model(settings={".block_count": 0}),
    "many-blocks": Model(settings={".block_count": 9999}),
    "long-context": Model(settings={".context_length": 2**31}),
    "many-experts": Model(settings={".expert_count": 5000}),
    "unused-experts": Model(settings={".expert_count": 8}),
    "odd-heads": Model(settings={".attention.head_count_kv": 3}),
    "unknown-rope": Model(settings={".rope.scaling.type": "spiral"}),
    "no-bytes": Model(vocabulary=[entry for entry in VOCABULARY if "<0x" not in entry[0]]),
    # The weights of "full", with other metadata.
    "named-template": Model(settings={"tokenizer.chat_template": "chatml"}),
    "suppressing": suppressing("</s>", "<|im_end|>", "<0x61>", "a", "ab", "abc", '"}'),
    "recommending": recommending(
        temp=1.5, top_k=5, top_p=0.75, min_p=0.125, penalty_repeat=1.5, penalty_last_n=4
    ),
    "recommending-nonsense": recommending(temp="warm", top_k=-1, top_p=7.0, min_p=float("nan")),
    "recommending-order": recommending(sequence="temperature;min_p", temp=1000.0, min_p=0.9),
    "recommending-xtc": recommending(xtc_probability=1.0, xtc_threshold=0.01, top_k=2),
    "recommending-mirostat": recommending(mirostat=2, mirostat_tau=0.0, mirostat_eta=0.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the models")
    folder: Path = parser.parse_args().folder
    for name, model in MODELS.items():
        model.write(folder / f"{name}.gguf")


if __name__ == "__main__":
    main()
