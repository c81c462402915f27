"""A reasoning parser for a model that has no markers: its first sentence counts as reasoning."""

from vllm.reasoning import ReasoningParserManager
from vllm.reasoning.basic_parsers import BaseThinkingReasoningParser


@ReasoningParserManager.register_module("first_sentence")
class FirstSentence(BaseThinkingReasoningParser):
    # The chat template opens the model's turn with this token.
    start_token = "<|im_start|>"
    end_token = "."
