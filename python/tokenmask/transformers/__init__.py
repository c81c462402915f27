"""Constrained output from the models of Hugging Face's transformers.

`generate` does a whole request. `LogitsProcessor` is for your own call of `model.generate`.
"""

from .generation import generate
from .processor import LogitsProcessor

__all__ = ["LogitsProcessor", "generate"]
