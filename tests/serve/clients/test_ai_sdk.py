"""The AI SDK, which runs in Node.js."""

import json
import os
import subprocess
from pathlib import Path

from shapes import KEY


def test_later_turns_refer_to_stored_items(url: str) -> None:
    folder = Path(os.environ["TOKENMASK_NODE"])
    # A program that comes on stdin finds its packages in the current folder.
    run = subprocess.run(
        [folder / "bin/node", "--input-type=module"],
        input=Path(__file__).with_name("ai_sdk.mjs").read_text(),
        cwd=folder,
        env={"TOKENMASK_URL": url, "TOKENMASK_KEY": KEY},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    result = json.loads(run.stdout)
    assert result["references"] > 0
    assert result["person"] == {"name": "Maria", "age": 34}
    assert (result["cities"], result["steps"]) == (["Oslo"], 2) and result["answer"]
