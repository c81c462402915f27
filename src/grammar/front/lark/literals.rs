//! Puts token terminals beside the strings that name special tokens, in a Lark grammar's text.
//!
//! llguidance has token terminals only in rules. So this changes a string in a rule, and a use of a
//! terminal that is just one string.

use std::collections::HashMap;

use super::source::{Word, words};
use crate::vocab::Vocabulary;

/// With `<b>` as token 7, `"<b>!"` becomes `("<b>!" | <[7]> "!")`.
pub(super) fn with_tokens(source: &str, vocabulary: &Vocabulary) -> String {
    let mut words = words(source);
    let text = |word: &Word| &source[word.span.clone()];
    let ignores = words.iter().any(|word| text(word) == "%ignore");
    words.retain(|word| !word.is_nested);
    let definitions = || words.chunk_by(|_, next| !next.starts_line);
    let strings: HashMap<_, _> = definitions().filter_map(|it| one_string(source, it)).collect();

    let (mut changed, mut copied) = (String::new(), 0);
    for word in definitions().filter(|it| is_plain_rule(source, it)).flatten() {
        let string = strings.get(text(word)).copied().unwrap_or(text(word));
        // Ignored text could come between two pieces.
        let pieces = pieces(string, vocabulary).filter(|pieces| pieces.len() == 1 || !ignores);
        let Some(pieces) = pieces.map(|pieces| pieces.join(" ")) else { continue };
        changed.extend([&source[copied..word.span.start], "(", text(word), " | ", &pieces, ")"]);
        copied = word.span.end;
    }
    changed + &source[copied..]
}

/// The name and the string of a terminal that is nothing else.
fn one_string<'s>(source: &'s str, definition: &[Word]) -> Option<(&'s str, &'s str)> {
    let [name, string] = definition else { return None };
    let line_end = source[string.span.end..].lines().next().unwrap_or_default().trim();
    let is_alone = source[name.span.end..string.span.start].trim() == ":"
        && (line_end.is_empty() || line_end.starts_with(['#', '/']));
    let name = &source[name.span.clone()];
    (is_alone && !is_rule_name(name)).then_some((name, &source[string.span.clone()]))
}

fn is_rule_name(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(|first: char| first.is_ascii_lowercase())
}

/// Whether a definition is a rule with no part that llguidance reads as one lexeme, as it does under
/// `~` and under any option but `capture`.
fn is_plain_rule(source: &str, definition: &[Word]) -> bool {
    let after = |word: &Word| source[word.span.end..].trim_start();
    let options = after(&definition[0]).strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let is_negation = |word: &Word| {
        &source[word.span.clone()] == "~"
            && !after(word).starts_with(|it: char| it.is_ascii_digit())
    };
    is_rule_name(&source[definition[0].span.clone()])
        && options.is_none_or(|(all, _)| all.split(',').all(|it| it.trim().starts_with("capture")))
        && !definition.iter().any(is_negation)
}

/// A quoted string as tokens and the strings between them. `None` if it names no token.
fn pieces(quoted: &str, vocabulary: &Vocabulary) -> Option<Vec<String>> {
    let string: String = serde_json::from_str(quoted.trim_end_matches('i')).ok()?;
    let quote = |text: &str| {
        (!text.is_empty())
            .then(|| serde_json::Value::from(text).to_string().replace('\x7F', r"\u007F"))
    };
    let (mut pieces, mut copied) = (Vec::new(), 0);
    for (at, token, name) in vocabulary.specials_in(&string) {
        if at >= copied && !vocabulary.end_tokens().contains(&token) {
            pieces.extend(quote(&string[copied..at]).into_iter().chain([format!("<[{token}]>")]));
            copied = at + name.len();
        }
    }
    pieces.extend(quote(&string[copied..]));
    (copied > 0).then_some(pieces)
}
