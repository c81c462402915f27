//! Keeps the names of special tokens inside users' text from becoming those tokens.
//!
//! After rendering, nothing tells the template's `<|im_end|>` from one that a user typed. So each
//! name in the input first gets a *mark* in front of it: a character that occurs nowhere else.
//! Afterwards the marks are removed, the prompt is cut inside each name that had one, and the
//! parts are tokenised one by one.
//!
//! The name itself stays whole, because templates look for some names: they remove old reasoning
//! by splitting a message at `</think>`. Their string methods go through [`Escape::find`], so that
//! a mark is removed together with its name.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use crate::error::{Error, ErrorKind, Result};
use crate::json::Json;
use crate::limits::deeper;
use crate::vocab::Vocabulary;

/// Rare ideographs: printable and without case, so that no filter escapes, trims or changes one.
const MARKS: RangeInclusive<char> = '\u{20000}'..='\u{2A6DF}';

/// The mark of one rendering, and the vocabulary whose names get it.
#[derive(Clone, Debug)]
pub(super) struct Escape {
    mark: char,
    vocabulary: Vocabulary,
}

impl Escape {
    /// Picks a mark that is in none of the inputs and templates, and marks every string and key.
    pub(super) fn apply(
        mut inputs: Vec<&mut Json>,
        templates: &[&str],
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let mut taken = HashSet::new();
        let mut take = |text: &str| taken.extend(text.chars().filter(|c| MARKS.contains(c)));
        templates.iter().for_each(|template| take(template));
        for input in &mut inputs {
            for_each_string(input, &mut |text| take(text));
        }
        let Some(mark) = MARKS.into_iter().find(|mark| !taken.contains(mark)) else {
            let message = "the messages hold every character from U+20000 to U+2A6DF";
            return Err(Error::new(ErrorKind::Template, message));
        };
        let escape = Self { mark, vocabulary: vocabulary.clone() };
        for input in inputs {
            for_each_string(input, &mut |text| {
                *text = escape.mark_unfinished_name(&escape.mark_names(text));
            });
        }
        Ok(escape)
    }

    pub(super) fn mark(&self) -> char {
        self.mark
    }

    fn mark_names(&self, text: &str) -> String {
        self.mark_where(text, |at| self.vocabulary.special_at(&text[at..]).is_some())
    }

    /// Marks the start of a name at the end of `text`, such as `<|im_`. A template may trim the
    /// text, and put another straight after it that finishes the name.
    pub(super) fn mark_unfinished_name(&self, text: &str) -> String {
        let trimmed = text.trim_end();
        self.mark_where(text, |at| {
            let rest = trimmed.get(at..).unwrap_or_default();
            // Templates compare words such as "user", and no real marker starts with a letter.
            rest.starts_with(|first: char| !first.is_alphanumeric())
                && !text[..at].ends_with(self.mark)
                && self.vocabulary.begins_special(rest)
        })
    }

    fn mark_where(&self, text: &str, needs_mark: impl Fn(usize) -> bool) -> String {
        let mut marked = String::with_capacity(text.len());
        for (at, symbol) in text.char_indices() {
            if needs_mark(at) {
                marked.push(self.mark);
            }
            marked.push(symbol);
        }
        marked
    }

    pub(super) fn unmark(&self, text: &str) -> String {
        text.replace(self.mark, "")
    }

    /// Where `pattern` occurs in `text` if marks are ignored. A range includes the mark in front
    /// of its first character. An empty pattern occurs nowhere.
    pub(super) fn find(&self, text: &str, pattern: &str) -> Vec<Range<usize>> {
        let pattern = self.unmark(pattern);
        if pattern.is_empty() {
            return Vec::new();
        }
        let (plain, marks) = self.take_marks(text);
        let in_text = |at| at + marks.partition_point(|&mark| mark < at) * self.mark.len_utf8();
        let starts = plain.match_indices(&pattern).map(|(at, _)| at);
        starts.map(|at| in_text(at)..in_text(at + pattern.len())).collect()
    }

    /// Removes the marks, and cuts the prompt after the first character of each marked name.
    pub(super) fn cut(&self, rendered: &str) -> Vec<String> {
        let (plain, marks) = self.take_marks(rendered);
        let (mut parts, mut start) = (Vec::new(), 0);
        for at in marks {
            if at >= start && self.vocabulary.special_at(&plain[at..]).is_some() {
                let end = at + plain[at..].chars().next().map_or(0, char::len_utf8);
                parts.push(plain[start..end].to_owned());
                start = end;
            }
        }
        parts.push(plain[start..].to_owned());
        parts
    }

    /// The text without its marks, and the offsets in that text at which they were.
    fn take_marks(&self, text: &str) -> (String, Vec<usize>) {
        let (mut plain, mut marks) = (String::with_capacity(text.len()), Vec::new());
        for (index, piece) in text.split(self.mark).enumerate() {
            if index > 0 {
                marks.push(plain.len());
            }
            plain += piece;
        }
        (plain, marks)
    }
}

fn for_each_string(value: &mut Json, visit: &mut impl FnMut(&mut String)) {
    deeper(|| match value {
        Json::String(text) => visit(text),
        Json::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Json::Object(fields) => {
            for (mut key, mut field) in std::mem::take(&mut **fields) {
                visit(&mut key);
                for_each_string(&mut field, visit);
                fields.insert(key, field);
            }
        }
        _ => {}
    });
}
