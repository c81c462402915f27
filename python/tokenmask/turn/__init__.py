"""One request, from its prompt to its result, for any inference engine."""

from .generation import Generation, ScoredChoice, ScoredToken, Span
from .tokenizer import Tokenizer
from .turn import Turn

__all__ = ["Generation", "ScoredChoice", "ScoredToken", "Span", "Tokenizer", "Turn"]
