//! Keeps the hints for the latest outputs.
//!
//! Hints search the prompt and call the tokenizer. Those for one output are needed when its next token is guessed, again
//! when the model has chosen that token, and once more for each guess that was not decoded.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::MOST_TOKENS;
use super::hints::Situation;
use crate::turn::progress::Progress;

/// One turn's latest situations, each with a hash of the output that it follows. A collision could only spoil a guess.
#[derive(Clone, Default)]
pub(in crate::turn) struct Situations(VecDeque<(u64, Situation)>);

impl Situations {
    pub(super) fn of(&mut self, progress: &Progress) -> &Situation {
        let output = FxBuildHasher.hash_one(&progress.result.tokens);
        let index = self.0.iter().position(|(known, _)| *known == output).unwrap_or_else(|| {
            self.0.truncate(MOST_TOKENS);
            self.0.push_front((output, Situation::of(progress)));
            0
        });
        &self.0[index].1
    }
}
