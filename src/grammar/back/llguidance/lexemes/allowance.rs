//! A bound on the analysis of lexemes.

/// The work that the analysis may still do. Running out is no error: the grammar is then cut into
/// single characters, which is always right but slower.
pub(super) struct Allowance(u64);

impl Allowance {
    pub(super) fn new(steps: u64) -> Self {
        Self(steps)
    }

    pub(super) fn left(&self) -> u64 {
        self.0
    }

    /// `None` if less than this was left.
    pub(super) fn take(&mut self, steps: usize) -> Option<()> {
        let left = self.0.checked_sub(steps as u64);
        self.0 = left.unwrap_or(0);
        left.map(drop)
    }
}
