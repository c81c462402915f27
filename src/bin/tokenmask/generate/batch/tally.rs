//! The summary of a batch.

use crate::report::{Problem, note};

#[derive(Clone, Copy)]
pub enum Ending {
    /// The output matches its grammar, as the model wrote it.
    Complete,
    /// It matches because the budget changed it.
    Overruled,
    Failed,
}

impl Ending {
    /// From a result's fields of the same names.
    pub fn new(finish: Option<&str>, overruled_at: Option<usize>) -> Self {
        match (finish, overruled_at) {
            (Some("stop" | "overruled" | "length"), Some(_)) => Self::Overruled,
            (Some("stop"), None) => Self::Complete,
            _ => Self::Failed,
        }
    }
}

#[derive(Default)]
pub struct Tally {
    complete: usize,
    overruled: usize,
}

impl Tally {
    pub fn count(&mut self, ending: Ending) {
        match ending {
            Ending::Complete => self.complete += 1,
            Ending::Overruled => self.overruled += 1,
            Ending::Failed => {}
        }
    }

    pub fn valid(&self) -> usize {
        self.complete + self.overruled
    }

    pub fn show(&self, total: usize) {
        let Self { complete, overruled } = self;
        note(format!("{complete} of {total} requests gave a complete output"));
        if *overruled > 0 {
            let message = format!(
                "the budget overruled {overruled} of {total} requests: from `overruled_at` on, \
                 the output is valid, but not what the model would have written"
            );
            Problem::new(message).with_hint("raise --max-tokens or --ctx-size").show_warning();
        }
    }
}
