//! Keeps the names of special tokens inside users' text from becoming those tokens.
//!
//! After rendering, nothing tells the template's `<|im_end|>` from one that a user typed. So each
//! name in the input first gets a *wedge* after its first character: a character that occurs
//! nowhere else. The rendered prompt is cut at the wedges, and each part is tokenised alone.

use std::collections::HashSet;

use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::deeper;
use crate::vocab::Vocabulary;

/// Rare ideographs: printable and without case, so that no filter escapes, trims or changes one.
const WEDGES: std::ops::RangeInclusive<char> = '\u{20000}'..='\u{2A6DF}';

/// Wedges every string and key in `input`, and gives the wedge.
pub(super) fn shield(input: &mut Value, vocabulary: &Vocabulary) -> Result<char> {
    let mut taken = HashSet::new();
    for_each_string(input, &mut |text| taken.extend(text.chars().filter(|c| WEDGES.contains(c))));
    let wedge = WEDGES.into_iter().find(|wedge| !taken.contains(wedge)).ok_or_else(|| {
        Error::new(ErrorKind::Template, "the messages hold every character from U+20000 to U+2A6DF")
    })?;
    for_each_string(input, &mut |text| *text = wedged(text, wedge, vocabulary));
    Ok(wedge)
}

fn wedged(text: &str, wedge: char, vocabulary: &Vocabulary) -> String {
    let mut out = String::with_capacity(text.len());
    // A template may trim a text, and put another straight after it that finishes the name.
    let trimmed = text.trim_end();
    for (at, symbol) in text.char_indices() {
        out.push(symbol);
        let is_cut_name = || {
            trimmed
                .get(at..)
                .is_some_and(|rest| !rest.is_empty() && vocabulary.begins_special(rest))
        };
        // Templates compare words such as "user", and no real marker starts with a letter.
        if vocabulary.special_at(&text[at..]).is_some()
            || !symbol.is_alphanumeric() && is_cut_name()
        {
            out.push(wedge);
        }
    }
    out
}

fn for_each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    deeper(|| match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                visit(&mut key);
                for_each_string(&mut field, visit);
                fields.insert(key, field);
            }
        }
        _ => {}
    });
}
