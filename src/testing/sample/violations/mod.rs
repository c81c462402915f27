//! Texts that break one constraint each.

mod rules;
mod schema;

use std::fmt;

use super::TextSampler;
use crate::error::Result;
use crate::testing::Reason;

/// A text that misses its grammar in one respect; see [`TextSampler::violations`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NearMiss {
    /// The text, which doesn't match.
    pub text: String,
    /// The constraint that it breaks.
    pub reason: Reason,
}

impl fmt::Display for NearMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({})", self.text, self.reason)
    }
}

impl TextSampler {
    /// Texts that don't match, each for one reason: a number just past its bound, a missing key or part, one
    /// round too many, a character just outside its class. There is one for each constraint that a small change to a
    /// valid text can break alone. They are the same on every call.
    ///
    /// ```
    /// use tokenmask::{Grammar, testing::TextSampler};
    ///
    /// let age = Grammar::json_schema(&serde_json::json!({"type": "integer", "maximum": 130}))?;
    /// let misses = TextSampler::new(&age)?.violations()?;
    /// let miss = misses.iter().find(|miss| miss.text == "131").unwrap();
    /// assert_eq!(miss.reason.to_string(), "over the maximum of 130");
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`TextSampler::cover`].
    pub fn violations(&mut self) -> Result<Vec<NearMiss>> {
        let grammar = self.grammar.clone();
        self.bounded(|this| match grammar.with_schema_input(|it| schema::violations(this, it)) {
            Some(found) => found,
            None => rules::violations(this),
        })
    }
}
