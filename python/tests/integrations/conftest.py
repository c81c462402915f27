"""The models. The fixtures import transformers themselves, since one environment lacks it."""

import copy
from typing import Any

import pytest
from support import path_from


@pytest.fixture(scope="session")
def tokenizer() -> Any:
    import transformers

    folder = path_from("TOKENMASK_HF_MODEL")
    return transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")


@pytest.fixture(scope="session")
def model() -> Any:
    import torch
    import transformers

    folder = path_from("TOKENMASK_HF_MODEL")
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture(scope="session")
def tiny(model: Any) -> Any:
    """It has random weights, so only the mask keeps it to a grammar. Its logits are padded."""
    import torch
    import transformers

    config = copy.deepcopy(model.config)
    config.update(
        {"num_hidden_layers": 1, "hidden_size": 18, "intermediate_size": 8, "vocab_size": 49_200}
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)


@pytest.fixture(scope="session")
def t5_tokenizer() -> Any:
    import transformers

    return transformers.AutoTokenizer.from_pretrained(path_from("TOKENMASK_T5_MODEL"))


@pytest.fixture(scope="session")
def t5() -> Any:
    import transformers

    return transformers.AutoModelForSeq2SeqLM.from_pretrained(path_from("TOKENMASK_T5_MODEL"))


@pytest.fixture(scope="session")
def t5_answers(t5: Any, t5_tokenizer: Any) -> dict[str, str]:
    """Questions, with what the model says under no grammar. Its `no` is a token with a space."""
    things = "cat dog stone table river car apple cloud chair fish".split()
    kinds = ["planet", "city", "vegetable", "language", "colour", "metal"]
    questions = [f"Answer yes or no. Is a {thing} a {kind}?" for thing in things for kind in kinds]
    inputs = t5_tokenizer(questions, padding=True, return_tensors="pt")
    rows = t5.generate(**inputs, max_new_tokens=5)
    answers = [text.lower() for text in t5_tokenizer.batch_decode(rows, skip_special_tokens=True)]
    assert set(answers) <= {"yes", "no"} and answers.count("no") >= 20
    return dict(zip(questions, answers, strict=True))
