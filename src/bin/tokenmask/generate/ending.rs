//! Whether a request has succeeded.

use tokenmask::llama::{Finish, Generation};

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The output matches its grammar, as the model wrote it.
    Complete,
    /// It is free text, and has reached its token limit.
    AtLimit,
    /// It matches, but a part of it is not the model's.
    Overruled,
    Failed,
}

impl Ending {
    /// `is_free_text` says whether the request has neither a grammar nor tools.
    pub fn of(generation: &Generation, is_free_text: impl FnOnce() -> bool) -> Self {
        match generation.finish {
            Finish::Stop => Self::Complete,
            Finish::Overruled => Self::Overruled,
            // Beside tools, it is the budget that cuts free text off.
            Finish::Length if generation.overruled_at.is_some() || is_free_text() => Self::AtLimit,
            _ => Self::Failed,
        }
    }

    pub fn is_success(self) -> bool {
        self <= Self::AtLimit
    }
}
