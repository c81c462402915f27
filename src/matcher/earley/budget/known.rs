use super::ending::Ending;
use crate::vocab::TokenId;

/// The endings that one matcher knows to fit in its budget. They stay valid if it moves to another cache.
#[derive(Clone, Default)]
pub(crate) struct KnownEndings {
    /// The kept endings, each with the length of the text that it completes, in ascending order. The first is
    /// the ending with which the budget was set, unless a bound was enough. Endings are not always the
    /// shortest, so a new search after a token might find only one that no longer fits.
    kept: Vec<(usize, Ending)>,
    /// The last mask's witnesses. `consume` needs them, since another cache might not find the same endings.
    pub(crate) witnesses: Vec<Ending>,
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

    /// Follows the matcher back to just after the first `len` of `tokens`.
    pub(crate) fn rewind(&mut self, tokens: &[TokenId], len: usize) {
        match self.kept.first() {
            // Before the first kept ending, use the removed tokens followed by that ending. They are sure to fit.
            Some((start, ending)) if *start > len => {
                self.kept = vec![(len, ending.clone().preceded_by(&tokens[len..*start]))];
            }
            _ => self.kept.truncate(self.kept.partition_point(|(start, _)| *start <= len)),
        }
    }
}
