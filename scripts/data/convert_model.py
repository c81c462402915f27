"""Fetches a SmolLM2 model and writes it as a Q8_0 GGUF file, with its tokenizer.json beside it."""

import argparse
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


def fetch(repository: str, name: str) -> Path:
    return Path(hf_hub_download(repository, name))


def fetch_json(repository: str, name: str) -> Any:
    return json.loads(fetch(repository, name).read_text(encoding="utf-8"))


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Reads a safetensors file of bfloat16, a type that numpy lacks: it is the top of a float32."""
    data = path.read_bytes()
    body = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:body]).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, not BF16")
        start, end = entry["data_offsets"]
        halves = np.frombuffer(data, "<u2", (end - start) // 2, body + start)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def pair_rotary_rows(weights: Tensor, heads: int) -> Tensor:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    by_half = weights.reshape(heads, 2, -1, weights.shape[1])
    return by_half.swapaxes(1, 2).reshape(weights.shape)


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, repository: str, config: dict[str, Any]) -> None:
    tokenizer = fetch_json(repository, "tokenizer.json")
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=lambda token: ids[token])
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(fetch_json(repository, "tokenizer_config.json")["chat_template"])


def add_tensors(writer: gguf.GGUFWriter, repository: str, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weights in read_tensors(fetch(repository, "model.safetensors")):
        if name.endswith("q_proj.weight"):
            weights = pair_rotary_rows(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = pair_rotary_rows(weights, config["num_key_value_heads"])
        target = names.get_name(name, try_suffixes=(".weight",))
        if target is None:
            raise ValueError(f"llama.cpp has no name for the tensor {name}")
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(target, gguf.quantize(weights, q8), raw_dtype=q8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="such as HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    arguments = parser.parse_args()
    repository: str = arguments.repository
    output: Path = arguments.output

    config = fetch_json(repository, "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_name(repository)
    add_architecture(writer, config)
    add_tokenizer(writer, repository, config)
    add_tensors(writer, repository, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    shutil.copyfile(fetch(repository, "tokenizer.json"), output.with_name("tokenizer.json"))


if __name__ == "__main__":
    main()
