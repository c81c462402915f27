//! What a request gives back.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::chat::Message;
use crate::error::{Result, Warning};
use crate::mask::TokenMask;
use crate::quotes::Span;
use crate::tools::ToolCall;
use crate::vocab::TokenId;

/// A request's result. It serialises, without its warnings.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Generation {
    /// The answer, without reasoning and tool calls. Special tokens in it appear by name.
    pub text: String,
    /// The reasoning without its markers, if there was any.
    pub reasoning: Option<String>,
    /// The tools that the model called. An output that was cut off has none.
    pub tool_calls: Vec<ToolCall>,
    /// The turn as the model wrote it, with its reasoning, its calls and all their markers, and
    /// without the end token. Like `text`, it begins with any [prefill](super::Request::prefill).
    pub raw: String,
    /// The [stop string](super::Request::stop) that ended the output, if one did.
    pub stop_string: Option<String>,
    /// The warnings of the request's tools and of their format, and one if its schema was too long to show.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    /// Why the output ended. Only [`Finish::Stop`] is a success.
    pub finish: Finish,
    /// The byte offset in `text` from which the output is valid, but not what the model would have
    /// written. There the token budget first removed the likeliest token that the grammar allows, or
    /// the first of `overruled_by` begins. Inside a tool call it is the end of `text`. Closing the
    /// reasoning doesn't count.
    pub overruled_at: Option<usize>,
    /// The values for which the model had no plausible valid form, and the loops that were closed too late.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overruled_by: Vec<Overruling>,
    /// The JSON pointers of the values that were [repaired](super::Request::repair) or left out, and of the
    /// strings and lists whose loops were taken back. An argument's pointer begins with
    /// `/tool_calls/0/arguments`, for the first call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repaired: Vec<String>,
    /// With [`Request::confidence`](super::Request::confidence), the model's own probability of each string,
    /// number, boolean and `null`, by its pointer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub confidence: BTreeMap<String, f32>,
    /// Where each value with `x-quote` is in its source, by its pointer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub quotes: BTreeMap<String, Span>,
    /// With [`Request::likeliest`](super::Request::likeliest), the choices, the likeliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<ScoredChoice>,
    /// The whole output, without the end token. After [healing](super::Request::heal), the first
    /// token may begin with a space or with the end of the prompt, which are not in `text`.
    pub tokens: Vec<TokenId>,
    /// How many of those were fast-forwarded.
    pub forced_tokens: usize,
    /// How many of those are the reasoning, with its markers.
    pub reasoning_tokens: usize,
    /// The prompt's length.
    pub prompt_tokens: usize,
    /// How many of the prompt's tokens were already in the context.
    pub reused_tokens: usize,
    /// How many decodes came after the prompt's. Only a `Generator` counts them.
    pub decodes: usize,
    /// Where the time went.
    pub timings: Timings,
    /// With [`Request::explain`](super::Request::explain), one entry for each sampled token.
    pub steps: Vec<Step>,
    /// By their index, why the answer's grammar refused the token that the model wanted at the first 100 such `steps`, as a
    /// [`Reason`](crate::testing::Reason) puts it. A grammar that names tokens, as one with tools may, gives none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reasons: BTreeMap<usize, String>,
    /// With [`Request::log_probabilities`](super::Request::log_probabilities), one entry for each of
    /// the `tokens` that come after the reasoning and any markers before the answer.
    pub scores: Vec<ScoredToken>,
    /// For a completion with `echo` and `logprobs`, one entry for each of the prompt's tokens, with no mask.
    /// Nothing comes before the first, so its log-probability is 0. `scores` then has any end token too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompt_scores: Vec<ScoredToken>,
}

impl Generation {
    /// The assistant's message for this turn, with its reasoning and its calls.
    pub fn to_message(&self) -> Message {
        let message = Message::tool_calls(&*self.text, &self.tool_calls);
        match self.reasoning.as_deref() {
            None | Some("") => message,
            Some(reasoning) => message.with_reasoning(reasoning),
        }
    }
}

/// The fields of a saved [`Generation`].
#[derive(Deserialize)]
#[serde(remote = "Generation", default = "Generation::default")]
struct Saved {
    text: String,
    reasoning: Option<String>,
    tool_calls: Vec<ToolCall>,
    raw: String,
    stop_string: Option<String>,
    #[serde(skip)]
    warnings: Vec<Warning>,
    finish: Finish,
    overruled_at: Option<usize>,
    overruled_by: Vec<Overruling>,
    repaired: Vec<String>,
    confidence: BTreeMap<String, f32>,
    quotes: BTreeMap<String, Span>,
    choices: Vec<ScoredChoice>,
    tokens: Vec<TokenId>,
    forced_tokens: usize,
    reasoning_tokens: usize,
    prompt_tokens: usize,
    reused_tokens: usize,
    decodes: usize,
    timings: Timings,
    steps: Vec<Step>,
    reasons: BTreeMap<usize, String>,
    scores: Vec<ScoredToken>,
    prompt_scores: Vec<ScoredToken>,
}

impl<'de> Deserialize<'de> for Generation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Saved::deserialize(deserializer)?;
        // Version 0.2 saved an overruled output as one that stopped.
        Ok(Self { finish: saved.finish.given(saved.overruled_at), ..saved })
    }
}

/// A value that is valid, but not the model's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overruling {
    /// Its JSON pointer, as in [`Generation::repaired`].
    pub pointer: String,
    /// The keyword that refuses what the model wanted, such as `maximum`. A loop has none.
    pub keyword: Option<String>,
    /// What is wrong with that, such as `over the maximum of 120`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl std::fmt::Display for Overruling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place =
            Some(&*self.pointer).filter(|it| !it.is_empty()).unwrap_or("the answer").escape_debug();
        match &self.keyword {
            Some(keyword) => {
                write!(f, "`{keyword}` refuses the model's own value for {place}")?;
                self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))
            }
            None => write!(f, "the model repeated itself in {place}, which was closed"),
        }
    }
}

/// Why an output ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It matches the grammar, and is the model's own, or a plausible [repair](Generation::repaired) of that.
    Stop,
    /// It matches the grammar, but the token budget changed it, or a value is not the model's; see
    /// [`Generation::overruled_at`]. Don't run its calls, whose arguments may be made up.
    Overruled,
    /// It was cut off by `max_tokens` or by the end of the context.
    Length,
    /// The caller stopped it.
    #[default]
    Cancelled,
    /// A stop string ended it where it doesn't match the grammar.
    StopString,
}

impl Finish {
    pub(super) fn given(self, overruled_at: Option<usize>) -> Self {
        if self == Self::Stop && overruled_at.is_some() { Self::Overruled } else { self }
    }
}

/// Wall-clock times of one request. In a batch they include the others' share of each step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timings {
    /// From the request's start to the first logits.
    pub prompt: Duration,
    /// From there to the end.
    pub generation: Duration,
    /// What the grammar took of that: computing masks or waiting for them,
    /// consuming tokens and finding forced text.
    pub constraint: Duration,
    /// The time inside llama.cpp's decode calls, from the start to the end. A call that serves several
    /// requests is divided evenly among them.
    pub decode: Duration,
}

/// What the mask did to one token. Probabilities are the model's own, at temperature 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The token that was sampled.
    pub token: TokenId,
    /// Its probability.
    pub probability: f32,
    /// The model's likeliest token, allowed or not.
    pub wanted: TokenId,
    /// Its probability.
    pub wanted_probability: f32,
    /// The probability of all the refused tokens together.
    pub removed: f32,
}

/// A token of the output, with its [`LogProbabilities`](crate::LogProbabilities) under the mask.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScoredToken {
    /// The token that was sampled.
    pub token: TokenId,
    /// The natural logarithm of its probability among the allowed tokens.
    pub log_probability: f32,
    /// The likeliest allowed tokens with their log-probabilities, the likeliest first.
    pub likeliest: Vec<(TokenId, f32)>,
}

/// One of a grammar's choices, with how likely the answer is to start with it, and not go on as a longer one does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScoredChoice {
    /// The choice.
    pub text: String,
    /// Its share among the choices in the result. These add up to 1.
    pub probability: f64,
    /// The model's own probability. If that is low for all choices, none of them fits.
    pub unscaled: f64,
}

/// Something that happened to one request. A [`Turn`](super::Turn) gives all but
/// the first two kinds and the last, which come from whatever decodes for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "events are few, and a box would be in every caller's way"
)]
pub enum Event {
    /// More of the prompt has been decoded.
    #[non_exhaustive]
    Prompt {
        /// Tokens so far.
        decoded: usize,
        /// Tokens in all.
        total: usize,
    },
    /// A decode of a batch has ended, and a request that doesn't [stream](super::Request::stream) goes on.
    Decoded,
    /// More of [`Generation::reasoning`], in whole characters.
    Reasoning(String),
    /// More of [`Generation::text`], in whole characters.
    Text(String),
    /// A tool call begins. Run it only once the request ends with [`Finish::Stop`].
    #[non_exhaustive]
    ToolCall {
        /// Its position in [`Generation::tool_calls`].
        index: usize,
        /// Its id.
        id: String,
        /// The tool's name.
        name: String,
        /// The namespace that the tool is in, if any.
        namespace: Option<String>,
    },
    /// More of a call's arguments. Its pieces together are one JSON object, whatever the format.
    #[non_exhaustive]
    ToolArguments {
        /// The call's position in [`Generation::tool_calls`].
        index: usize,
        /// The next piece.
        json: String,
    },
    /// All of [`Generation::prompt_scores`]. They come before any of the output.
    PromptScores(Vec<ScoredToken>),
    /// The next of [`Generation::scores`]. It comes before its token's text.
    Score(ScoredToken),
    /// The next of [`Generation::steps`]. It comes before its token's text.
    #[non_exhaustive]
    Step {
        /// What the mask did.
        step: Step,
        /// Its entry in [`Generation::reasons`].
        reason: Option<String>,
    },
    /// The request's last event.
    Done(Result<Generation>),
}

impl Step {
    pub(super) fn new(logits: &[f32], mask: Option<&TokenMask>, token: TokenId) -> Self {
        let best = (0..)
            .zip(logits)
            .filter(|(_, logit)| !logit.is_nan())
            .max_by(|a, b| a.1.total_cmp(b.1));
        let (wanted, &top) = best.unwrap_or((token, &0.0));
        // The comparison makes +∞ weigh 1, and `max` makes NaN weigh nothing.
        let weight =
            |logit: f32| if logit == top { 1.0 } else { f64::from((logit - top).exp().max(0.0)) };
        let (mut total, mut removed) = (0.0, 0.0);
        for (id, &logit) in (0..).zip(logits) {
            let weight = weight(logit);
            total += weight;
            removed += if mask.is_some_and(|mask| !mask.is_allowed(id)) { weight } else { 0.0 };
        }
        Self {
            token,
            probability: (weight(logits[token as usize]) / total) as f32,
            wanted,
            wanted_probability: (1.0 / total) as f32,
            removed: (removed / total) as f32,
        }
    }
}

/// Turns tokens' bytes into whole characters. A token may end in the middle of one.
#[derive(Clone, Default)]
pub(super) struct Utf8Stream {
    pending: Vec<u8>,
}

impl Utf8Stream {
    /// Bytes that can't be UTF-8, which only an unconstrained model writes, become U+FFFD.
    pub(super) fn push(&mut self, bytes: &[u8]) -> String {
        self.pending.extend_from_slice(bytes);
        let tail = self.pending.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on = std::str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        let whole = self.pending.len() - if may_go_on { tail.len() } else { 0 };
        let text = String::from_utf8_lossy(&self.pending[..whole]).into_owned();
        self.pending.drain(..whole);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_is_held_until_it_is_whole() {
        let mut stream = Utf8Stream::default();
        let pieces: [&[u8]; 5] = [b"a\xF0", b"\x9F\x98", b"\x80b\xC3", b"c", b"\x80"];
        assert_eq!(
            pieces.map(|bytes| stream.push(bytes)),
            ["a", "", "😀b", "\u{FFFD}c", "\u{FFFD}"]
        );
    }

    #[test]
    fn a_step_holds_the_models_own_probabilities() {
        let mut mask = TokenMask::none(3);
        mask.words_mut()[0] = 0b101;
        let step = Step::new(&[0.1f32, 0.6, 0.3].map(|p| p.ln() + 7.0), Some(&mask), 2);
        assert_eq!((step.token, step.wanted), (2, 1));
        for (got, expected) in
            [(step.probability, 0.3), (step.wanted_probability, 0.6), (step.removed, 0.6)]
        {
            assert!((got - expected).abs() < 1e-5, "{step:?}");
        }
    }
}
