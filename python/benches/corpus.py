"""MaskBench's schemas, with their accepted texts as Llama 3's tokens."""

import gzip
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import tokenizers
from tokenizers import decoders, models, pre_tokenizers

END = "<|end_of_text|>"
# How Llama 3 cuts a text into words.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@dataclass(frozen=True)
class Case:
    schema: str
    tokens: list[int]
    """Those of its first accepted text."""


def read_tokenizer(path: Path) -> Any:
    """The tokenizer in llama.cpp's vocabulary file for Llama 3."""
    fields = gguf.GGUFReader(path).fields
    pieces, merges, kinds = (
        fields[f"tokenizer.ggml.{name}"].contents() for name in ("tokens", "merges", "token_type")
    )
    ids = {piece: token for token, piece in enumerate(pieces)}
    pairs = [tuple(merge.split(" ")) for merge in merges]
    tokenizer = tokenizers.Tokenizer(models.BPE(ids, pairs, ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(tokenizers.Regex(WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    special = [
        one for one, kind in zip(pieces, kinds, strict=True) if kind != gguf.TokenType.NORMAL
    ]
    tokenizer.add_special_tokens(special)
    return tokenizer


def read_cases(path: Path, tokenizer: Any, every: int) -> list[Case]:
    """Each `every`th schema that has a text, in a fixed random order.

    The file keeps the schemas from one source together, which would flatter a cache.
    """
    with gzip.open(path) as file:
        cases = [case for case in map(json.loads, file) if case.get("accept")]
    random.Random(1).shuffle(cases)
    return [
        Case(json.dumps(case["grammar"]), tokenizer.encode(case["accept"][0]).ids)
        for case in cases[::every]
    ]
