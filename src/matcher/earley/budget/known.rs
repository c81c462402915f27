//! The endings that one matcher knows to fit in its budget.

use super::ending::Ending;
use crate::vocab::TokenId;

/// What a matcher must remember in order to keep its promises about the budget. It holds no ids, and
/// stays valid when the matcher moves to another cache.
#[derive(Clone, Default)]
pub(crate) struct KnownEndings {
    /// For some lengths of the text, in ascending order: the ending that was the reason to allow the
    /// last token. The first is the ending with which the budget was set, unless a bound was enough.
    ///
    /// Endings are short but not provably shortest, so the ending that is found after a token can be
    /// longer than what is left of the one found before it. Following the kept ending always works.
    kept: Vec<(usize, Ending)>,
    /// The endings that justified the tokens of the last mask. Another cache may break a tie between
    /// two endings the other way, and the matcher must still take every token that the mask allowed.
    witnesses: Vec<Ending>,
}

impl KnownEndings {
    /// The ending that is kept for a text of `len` tokens, which must be the present length.
    pub(crate) fn kept_at(&self, len: usize) -> Option<Ending> {
        match self.kept.last() {
            Some((start, ending)) if *start == len => Some(ending.clone()),
            _ => None,
        }
    }

    pub(crate) fn keep(&mut self, len: usize, ending: Ending) {
        debug_assert!(self.kept.last().is_none_or(|(start, _)| *start < len));
        self.kept.push((len, ending));
    }

    pub(crate) fn witnesses(&self) -> &[Ending] {
        &self.witnesses
    }

    pub(crate) fn set_witnesses(&mut self, witnesses: Vec<Ending>) {
        self.witnesses = witnesses;
    }

    /// Follows the matcher back to just after the first `len` of `tokens`.
    pub(crate) fn rewind(&mut self, tokens: &[TokenId], len: usize) {
        match self.kept.first() {
            // The budget may have been set later than that. The tokens that led to the first kept
            // ending, and then that ending, are sure to fit.
            Some((start, ending)) if *start > len => {
                self.kept = vec![(len, ending.clone().preceded_by(&tokens[len..*start]))];
            }
            _ => self.kept.truncate(self.kept.partition_point(|(start, _)| *start <= len)),
        }
    }
}
