"""What the logits processors share: masks for sequences that are known only by their tokens.

A processor is given all tokens so far, and is told nothing else. `calls` finds out which request is
asking, `rows` finds each sequence's turn, and `masker` puts the two together.
"""

from .calls import Call, locals_of
from .masker import Masker

__all__ = ["Call", "Masker", "locals_of"]
