//! Keeps every digit of the numbers in earlier tool calls.
//!
//! A template gets arguments as values, which hold a number in 64 bits. So a number that would be
//! rounded is replaced by a *placeholder*, an integer that is derived from its text. After
//! rendering, each placeholder is replaced by that text again.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::grammar::front::json::Scan;

/// A placeholder is these digits and twelve more, which leaves it below 2⁶³.
const PREFIX: &str = "8164927";
const PLACEHOLDER_LENGTH: usize = PREFIX.len() + 12;

/// The text of the number that each placeholder stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ExactNumbers(BTreeMap<String, String>);

impl ExactNumbers {
    /// Parses JSON text, with a placeholder for each number that would be rounded.
    pub(super) fn parse(&mut self, json: &str) -> serde_json::Result<Value> {
        let rounded = serde_json::from_str(json)?;
        let (mut replaced, mut copied) = (String::new(), 0);
        for range in Scan::of(json).inexact {
            let numeral = &json[range.clone()];
            let mut hasher = DefaultHasher::new();
            numeral.hash(&mut hasher);
            let placeholder = format!("{PREFIX}{:012}", hasher.finish() % 10_u64.pow(12));
            replaced.extend([&json[copied..range.start], &placeholder]);
            copied = range.end;
            self.0.insert(placeholder, numeral.to_owned());
        }
        if copied == 0 { Ok(rounded) } else { serde_json::from_str(&(replaced + &json[copied..])) }
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// Puts the numbers back into a rendered prompt.
    pub(super) fn restore(&self, rendered: &str) -> String {
        let (mut restored, mut copied) = (String::new(), 0);
        for (at, _) in rendered.match_indices(PREFIX) {
            let placeholder = rendered.get(at..at + PLACEHOLDER_LENGTH).unwrap_or_default();
            if let Some(numeral) = self.0.get(placeholder)
                && at >= copied
            {
                restored.extend([&rendered[copied..at], numeral]);
                copied = at + PLACEHOLDER_LENGTH;
            }
        }
        restored + &rendered[copied..]
    }
}
