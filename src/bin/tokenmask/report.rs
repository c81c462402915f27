//! How a command ends, and everything that it writes to stderr.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

use miette::{
    GraphicalReportHandler, LabeledSpan, MietteDiagnostic, NamedSource, Report, Severity,
};
use serde_json::{Value, json};
use tokenmask::api::ApiError;
use tokenmask::{Error, ErrorKind, Place};

use crate::input::Source;

/// Three lines are quoted. Longer ones, as in minified JSON, would flood the terminal.
const MAX_QUOTED_BYTES: usize = 600;

#[cfg(feature = "llama")]
pub const INTERRUPTED: u8 = 130;

/// What a command found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Why a command has no answer.
pub enum Failure {
    Problem(Box<Problem>),
    /// The problems have been shown, and this is the highest of their statuses.
    Shown(u8),
    /// Nobody reads stdout any more.
    ClosedOutput,
    #[cfg(feature = "llama")]
    Interrupted,
}

/// An error or a warning, ready to show.
pub struct Problem {
    message: String,
    hint: Option<String>,
    place: Option<Place>,
    quote: Option<Box<(Source, usize)>>,
    status: u8,
}

impl Problem {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), hint: None, place: None, quote: None, status: 2 }
    }

    /// A finding in a file, with its line quoted where the place is one in the text.
    pub fn in_source(source: &Source, place: Option<&Place>, message: impl Display) -> Self {
        let name = &source.name;
        let mut problem = Self::new(match place {
            Some(place) => format!("{name}, at {place}: {message}"),
            None => format!("{name}: {message}"),
        });
        problem.place = place.cloned();
        match place {
            Some(Place::Text { offset, .. }) => problem.quoting(source, *offset),
            _ => problem,
        }
    }

    /// One of the library's errors about a file.
    pub fn from_error(source: &Source, error: &Error) -> Self {
        let Self { hint, status, .. } = Self::from(error.clone());
        Self { hint, status, ..Self::in_source(source, error.place(), error.message()) }
    }

    /// One of the library's errors, for a reader who is shown its place in another way.
    #[cfg(feature = "playground")]
    pub fn bare(error: Error) -> Self {
        Self { message: error.message().to_owned(), ..error.into() }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn quoting(self, source: &Source, offset: usize) -> Self {
        let Some((before, after)) = source.text.split_at_checked(offset) else { return self };
        let line = before.rsplit('\n').take(2).chain(after.split('\n').take(2));
        let fits = line.map(str::len).sum::<usize>() <= MAX_QUOTED_BYTES && !source.text.is_empty();
        Self { quote: fits.then(|| Box::new((source.clone(), offset))), ..self }
    }

    /// The exit status that it leads to.
    pub fn status(&self) -> u8 {
        self.status
    }

    pub fn to_json(&self) -> Value {
        json!({"message": self.message, "place": place_json(self.place.as_ref()), "hint": self.hint})
    }

    pub fn show_error(&self) {
        self.show(Severity::Error);
    }

    pub fn show_warning(&self) {
        self.show(Severity::Warning);
    }

    fn show(&self, severity: Severity) {
        let label = if severity == Severity::Error { "error" } else { "warning" };
        let message = format!("{label}: {}", printable(&self.message));
        let mut diagnostic = MietteDiagnostic::new(message).with_severity(severity);
        diagnostic.help = self.hint.as_deref().map(printable);
        let report = match self.quote.as_deref() {
            None => Report::new(diagnostic),
            Some((source, offset)) => {
                let code = NamedSource::new(printable(&source.name), printable(&source.text));
                Report::new(diagnostic.with_label(LabeledSpan::at_offset(*offset, "here")))
                    .with_source_code(code)
            }
        };
        let handler = GraphicalReportHandler::new().with_wrap_lines(false).with_context_lines(1);
        let mut text = String::new();
        match handler.render_report(&mut text, report.as_ref()) {
            Ok(()) => note(text.trim_end()),
            Err(_) => note(report),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let message = match error.place() {
            Some(place) => format!("at {place}: {}", error.message()),
            None => error.message().to_owned(),
        };
        let status = if error.kind() == ErrorKind::DeadEnd { 1 } else { 2 };
        Self { message, hint: hint(&error), place: error.place().cloned(), quote: None, status }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        let Self { hint, status, .. } = error.cause.map_or(Self::new(""), Self::from);
        Self { hint, status, ..Self::new(error.message) }
    }
}

pub fn place_json(place: Option<&Place>) -> Value {
    match place {
        Some(Place::Text { offset, line, column, .. }) => {
            json!({"line": line, "column": column, "offset": offset})
        }
        Some(Place::Json { pointer, .. }) => json!({"pointer": pointer}),
        _ => Value::Null,
    }
}

/// The same error, with a hint that names the flag for a limit.
#[cfg(feature = "llama")]
pub fn with_flag_hint(mut error: ApiError) -> ApiError {
    if let Some(limit) = error.cause.as_ref().and_then(Error::limit) {
        error.hint = Some(format!("the flag `--limit {limit}=N` raises it"));
    }
    error
}

/// The library's hint, or one that names the flag to use.
pub fn hint(error: &Error) -> Option<String> {
    match (error.limit(), error.kind()) {
        (Some(limit), _) => Some(format!("raise it with `--limit {limit}=N`")),
        (_, ErrorKind::ContextFull) => Some("shorten the prompt, or raise `--ctx-size`".into()),
        (_, ErrorKind::Template) => {
            error.hint().map(|it| format!("{it}; see --chat-template and --tool-format"))
        }
        _ => error.hint().map(str::to_owned),
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Problem(Box::new(problem))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Problem::from(error).into()
    }
}

/// Errors in reading name their file, so a bare one comes from writing the results.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedOutput,
            _ => Problem::new(format!("can't write the output: {error}")).into(),
        }
    }
}

/// Shows a failure. One that a signal would have caused gets the status that a shell gives it.
pub fn exit_code(outcome: Result<Answer, Failure>) -> ExitCode {
    ExitCode::from(match outcome {
        Ok(Answer::Yes) => 0,
        Ok(Answer::No) => 1,
        Err(Failure::Problem(problem)) => {
            problem.show_error();
            problem.status
        }
        Err(Failure::Shown(status)) => status,
        Err(Failure::ClosedOutput) => 141,
        #[cfg(feature = "llama")]
        Err(Failure::Interrupted) => INTERRUPTED,
    })
}

/// Writes a line to stderr. Unlike `eprintln!`, it survives a closed one.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Replaces the characters that would command a terminal, each by one of the same length in bytes,
/// so that offsets hold.
pub fn printable(text: &str) -> String {
    let replace = |symbol: char| match symbol {
        '\n' | '\t' => symbol,
        '\r' => ' ',
        _ if symbol.is_ascii_control() => '?',
        _ if symbol.is_control() => '¿',
        _ => symbol,
    };
    text.chars().map(replace).collect()
}
