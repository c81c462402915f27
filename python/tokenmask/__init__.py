"""Constrained decoding: a grammar gives a token mask at each step.

A `Grammar` and a model's `Vocabulary` make a `Matcher`, which says which tokens may come next:

>>> vocabulary = Vocabulary(["Sure!", "tr", "ue", "false", "</s>"], end_tokens=[4])
>>> matcher = Matcher(vocabulary, Grammar.json_schema({"type": "boolean"}))
>>> list(matcher.compute_mask())
[1, 3]
>>> matcher.consume(3)
>>> matcher.is_accepting()
True

A `Turn` does the rest of a request around that loop, and `tokenmask.transformers.generate` runs one
on a model. That module and `tokenmask.llama_cpp` also have logits processors. `tokenmask.testing`
tests grammars with no model. vLLM and SGLang load the package as a plug-in.
"""

from . import _native, testing
from ._internal.pydantic.quote import Quote, Quoted
from .bitmask import (
    allocate_token_bitmask,
    apply_token_bitmask_inplace,
    fill_next_token_bitmask,
    fill_next_token_bitmasks,
)
from .errors import (
    BatchError,
    BudgetError,
    BudgetWarning,
    ContextFullError,
    DeadEndError,
    Error,
    GrammarError,
    GrammarWarning,
    InternalError,
    InvalidArgumentError,
    InvalidGrammarError,
    LimitError,
    Place,
    SamplingError,
    TemplateError,
    TokenRefusedError,
    UnfinishedError,
    UnsatisfiableError,
    UnsupportedError,
    VocabularyError,
)
from .grammar import Grammar
from .mask import TokenMask
from .matcher import Matcher
from .tools import Event, ToolCall, ToolFormat, ToolParser, Tools, partial_json
from .turn import Generation, ScoredChoice, ScoredToken, Span, Tokenizer, Turn
from .vocabulary import Vocabulary

__version__: str = _native.VERSION

__all__ = [
    "BatchError",
    "BudgetError",
    "BudgetWarning",
    "ContextFullError",
    "DeadEndError",
    "Error",
    "Event",
    "Generation",
    "Grammar",
    "GrammarError",
    "GrammarWarning",
    "InternalError",
    "InvalidArgumentError",
    "InvalidGrammarError",
    "LimitError",
    "Matcher",
    "Place",
    "Quote",
    "Quoted",
    "SamplingError",
    "ScoredChoice",
    "ScoredToken",
    "Span",
    "TemplateError",
    "TokenMask",
    "TokenRefusedError",
    "Tokenizer",
    "ToolCall",
    "ToolFormat",
    "ToolParser",
    "Tools",
    "Turn",
    "UnfinishedError",
    "UnsatisfiableError",
    "UnsupportedError",
    "Vocabulary",
    "VocabularyError",
    "allocate_token_bitmask",
    "apply_token_bitmask_inplace",
    "fill_next_token_bitmask",
    "fill_next_token_bitmasks",
    "partial_json",
    "testing",
]
