"""One request, from its prompt to its result, for any inference engine."""

from .generation import Generation, ScoredToken
from .tokenizer import Tokenizer
from .turn import Turn

__all__ = ["Generation", "ScoredToken", "Tokenizer", "Turn"]
