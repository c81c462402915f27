"""Writes a tiny GGUF model with random weights and a real, large vocabulary.

It decodes so quickly that the host's share of a step shows, as it does beside a GPU.
"""

import argparse
from pathlib import Path

import gguf

from tiny_models import Model

COPIED = ["model", "pre", "merges", "bos_token_id", "eos_token_id", "unknown_token_id"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vocabulary", type=Path, help="a GGUF file with the tokenizer")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    fields = gguf.GGUFReader(arguments.vocabulary).fields
    tokens = fields["tokenizer.ggml.tokens"].contents()
    kinds = map(gguf.TokenType, fields["tokenizer.ggml.token_type"].contents())
    names = [f"tokenizer.ggml.{name}" for name in COPIED]
    settings = {name: fields[name].contents() for name in names if name in fields}
    model = Model(settings=settings, vocabulary=list(zip(tokens, kinds, strict=True)))

    # An interrupted run must leave no file that looks finished.
    partial = arguments.output.with_suffix(".partial")
    model.write(partial)
    partial.rename(arguments.output)


if __name__ == "__main__":
    main()
