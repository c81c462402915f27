//! The requests of a batch, read as they come.

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use crate::input::is_stdin;
use crate::report::Problem;

/// How many lines are read before they are wanted. Memory doesn't grow with the input.
const READ_AHEAD: usize = 64;

/// How long an idle batch waits for a line before it looks for Ctrl-C.
const IDLE_WAIT: Duration = Duration::from_millis(100);

/// A line that is not blank, without the whitespace at its end.
pub struct Line {
    /// From 1.
    pub number: usize,
    pub text: String,
}

pub fn lines(path: &Path) -> Result<impl Iterator<Item = Result<Line, Problem>> + use<>, Problem> {
    let line = |(number, text): (usize, Result<String, Problem>)| {
        Ok(Line { number, text: text?.trim_end().to_owned() })
    };
    let lines = (1..).zip(crate::input::lines::lines(path)?).map(line);
    Ok(lines.filter(|line| !matches!(line, Ok(Line { text, .. }) if text.is_empty())))
}

/// Whether the input is all there, and can be read twice. A pipe's can't.
pub fn is_file(path: &Path) -> bool {
    // On some systems `/dev/stdin` shares its position with stdin, even if that is a file.
    !is_stdin(path) && !path.starts_with("/dev") && path.is_file()
}

/// Lines from a thread of their own, so that a slow writer doesn't hold up the running requests.
pub struct Feed {
    lines: Receiver<Result<Line, Problem>>,
    is_file: bool,
    has_ended: bool,
    /// What ended the input early.
    pub fault: Option<Problem>,
}

impl Feed {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let (sender, receiver) = sync_channel(READ_AHEAD);
        let mut lines = lines(path)?;
        thread::Builder::new()
            .spawn(move || _ = lines.try_for_each(|line| sender.send(line).map_err(drop)))
            .map_err(|error| Problem::new(format!("can't start a thread: {error}")))?;
        Ok(Self { lines: receiver, is_file: is_file(path), has_ended: false, fault: None })
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Gives no more lines.
    pub fn fail(&mut self, fault: Problem) {
        (self.has_ended, self.fault) = (true, Some(fault));
    }

    /// The next line, if it has come. A file's line is always waited for, so that the same requests
    /// are decoded together in every run.
    pub fn next(&mut self, is_idle: bool) -> Option<Line> {
        if self.has_ended {
            return None;
        }
        let wait = match (self.is_file, is_idle) {
            (true, _) => Duration::MAX,
            (_, true) => IDLE_WAIT,
            _ => Duration::ZERO,
        };
        match self.lines.recv_timeout(wait) {
            Ok(Ok(line)) => return Some(line),
            Ok(Err(fault)) => self.fail(fault),
            Err(RecvTimeoutError::Disconnected) => self.has_ended = true,
            Err(RecvTimeoutError::Timeout) => {}
        }
        None
    }
}
