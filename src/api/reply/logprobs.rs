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

/// `offset` counts the characters of the output so far.
pub(super) fn for_completions(scores: &[ScoredToken], offset: &mut usize, reply: &Reply) -> Value {
    if !reply.has_logprobs {
        return Value::Null;
    }
    let others = |score: &ScoredToken| -> Map<_, _> {
        let all = score.likeliest.iter().copied().chain([(score.token, score.log_probability)]);
        all.map(|(token, logprob)| (text(token, reply), logprob.into())).collect()
    };
    let advance = |score: &ScoredToken| {
        let starts_character = |byte: &&u8| **byte & 0xC0 != 0x80;
        let length = bytes(score.token, reply).iter().filter(starts_character).count();
        std::mem::replace(offset, *offset + length)
    };
    json!({
        "tokens": Vec::from_iter(scores.iter().map(|score| text(score.token, reply))),
        "token_logprobs": Vec::from_iter(scores.iter().map(|score| score.log_probability)),
        "top_logprobs": Vec::from_iter(scores.iter().map(others)),
        "text_offset": Vec::from_iter(scores.iter().map(advance)),
    })
}
