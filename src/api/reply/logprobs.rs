//! Log-probabilities, in each form.

use serde_json::{Map, Value, json};

use super::Reply;
use crate::turn::ScoredToken;
use crate::vocab::TokenId;

fn bytes(token: TokenId, reply: &Reply) -> &[u8] {
    reply.vocabulary.token_bytes(token).unwrap_or_default()
}

/// A token that holds only a part of a character is spelled as OpenAI does.
fn text(token: TokenId, reply: &Reply) -> String {
    let bytes = bytes(token, reply);
    str::from_utf8(bytes).map_or_else(|_| format!("bytes:{}", bytes.escape_ascii()), str::to_owned)
}

/// The list that chat completions and responses share.
pub(super) fn list(scores: &[ScoredToken], reply: &Reply) -> Value {
    let entry = |&(token, logprob): &(TokenId, f32)| json!({"token": text(token, reply), "logprob": logprob, "bytes": bytes(token, reply)});
    let with_others = |score: &ScoredToken| {
        let mut own = entry(&(score.token, score.log_probability));
        own["top_logprobs"] = score.likeliest.iter().map(entry).collect();
        own
    };
    scores.iter().map(with_others).collect()
}

pub(super) fn for_chat(scores: &[ScoredToken], reply: &Reply) -> Value {
    reply.has_logprobs.then(|| json!({"content": list(scores, reply), "refusal": null})).into()
}

/// The log-probabilities of a completion's choice that have yet to be written.
#[derive(Clone, Default)]
pub(super) struct Unwritten {
    pub(super) scores: Vec<ScoredToken>,
    /// Whether the first of them is that of the prompt's first token, which has none.
    starts_prompt: bool,
    /// Where the first of them is in the text, in characters.
    offset: isize,
}

impl Unwritten {
    /// Starts with the scores of a prompt that is echoed. Its tokens may have more at their start than its
    /// text has, such as a start token. All that is at the offset 0.
    pub(super) fn of_prompt(scores: Vec<ScoredToken>, echo: &str, reply: &Reply) -> Self {
        let length: isize = scores.iter().map(|score| characters(bytes(score.token, reply))).sum();
        let offset = characters(echo.as_bytes()) - length;
        Self { starts_prompt: !scores.is_empty(), offset: offset.min(0), scores }
    }

    /// Takes them, in the form of a completion.
    pub(super) fn write(&mut self, reply: &Reply) -> Value {
        if !reply.has_logprobs {
            return Value::Null;
        }
        let scores = std::mem::take(&mut self.scores);
        let others = |score: &ScoredToken| -> Map<_, _> {
            let all = score.likeliest.iter().copied().chain([(score.token, score.log_probability)]);
            all.map(|(token, logprob)| (text(token, reply), logprob.into())).collect()
        };
        let advance = |score: &ScoredToken| {
            let start = self.offset.max(0);
            self.offset += characters(bytes(score.token, reply));
            start
        };
        let mut written = json!({
            "tokens": Vec::from_iter(scores.iter().map(|score| text(score.token, reply))),
            "token_logprobs": Vec::from_iter(scores.iter().map(|score| score.log_probability)),
            "top_logprobs": Vec::from_iter(scores.iter().map(others)),
            "text_offset": Vec::from_iter(scores.iter().map(advance)),
        });
        if std::mem::take(&mut self.starts_prompt) {
            (written["token_logprobs"][0], written["top_logprobs"][0]) = (Value::Null, Value::Null);
        }
        written
    }
}

/// How many characters start in these bytes.
fn characters(bytes: &[u8]) -> isize {
    bytes.iter().map(|byte| isize::from(byte & 0xC0 != 0x80)).sum()
}
