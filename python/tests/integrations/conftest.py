from typing import Any

import pytest
from support import path_from


@pytest.fixture(scope="session")
def tokenizer() -> Any:
    import transformers

    folder = path_from("TOKENMASK_HF_MODEL")
    return transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
