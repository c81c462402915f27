//! Turns the crate's errors, and panics, into the exceptions of `tokenmask.errors`.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;
use tokenmask::api::ApiError;
use tokenmask::{Error, ErrorKind, Limit, Place, Warning};

/// The arguments of Python's `Place`: a JSON pointer, or else an offset, a line and a column.
pub(crate) type PlaceFields = (Option<String>, Option<usize>, Option<usize>, Option<usize>);

/// A warning's message and place.
pub(crate) type Finding = (String, Option<PlaceFields>);

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// An exception that is still to be made, which takes the GIL.
pub(crate) enum Failure {
    Crate(Error),
    Request(Box<ApiError>),
    Own(ErrorKind, String),
    Python(PyErr),
}

pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    Failure::Own(ErrorKind::InvalidArgument, message.into())
}

/// The value that an option's name stands for.
pub(crate) fn one_of<T: Copy>(option: &str, name: &str, values: &[(&str, T)]) -> Result<T> {
    let found = values.iter().find(|(known, _)| *known == name);
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = values.iter().map(|(name, _)| name).collect();
        invalid(format!("{option} must be one of {names:?}, not {name:?}"))
    })
}

/// Runs `work` with the GIL released, and catches its panics.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    py.detach(|| guarded(work))
}

/// Catches the panics of `work`. PyO3's own exception for them would pass `except Exception`.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(from_panic(&*panic)))
}

fn from_panic(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Failure::Own(ErrorKind::Internal, format!("tokenmask has a fault: {text}"))
}

pub(crate) fn place_fields(place: &Place) -> PlaceFields {
    match place {
        &Place::Text { offset, line, column, .. } => (None, Some(offset), Some(line), Some(column)),
        Place::Json { pointer, .. } => (Some(pointer.clone()), None, None, None),
        _ => (None, None, None, None),
    }
}

pub(crate) fn findings(warnings: &[Warning]) -> Vec<Finding> {
    let finding = |warning: &Warning| (warning.message().into(), warning.place().map(place_fields));
    warnings.iter().map(finding).collect()
}

fn class_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidGrammar => "InvalidGrammarError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Unsatisfiable => "UnsatisfiableError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::TokenRefused => "TokenRefusedError",
        ErrorKind::DeadEnd => "DeadEndError",
        ErrorKind::Budget => "BudgetError",
        ErrorKind::InvalidArgument => "InvalidArgumentError",
        ErrorKind::Vocabulary => "VocabularyError",
        ErrorKind::Template => "TemplateError",
        ErrorKind::ContextFull => "ContextFullError",
        ErrorKind::Sampling => "SamplingError",
        _ => "InternalError",
    }
}

fn exception(
    kind: ErrorKind,
    message: &str,
    place: Option<PlaceFields>,
    hint: Option<&str>,
    limit: Option<Limit>,
) -> PyErr {
    let limit = limit.map(Limit::name);
    Python::attach(|py| {
        let errors = py.import("tokenmask.errors")?;
        let place = place.map(|fields| errors.call_method1("Place", fields)).transpose()?;
        errors.call_method1(class_name(kind), (message, place, hint, limit)).map(PyErr::from_value)
    })
    .unwrap_or_else(|error| error)
}

/// The reader's message starts with the pointer, and Python's `str` puts the place first by itself.
fn request_exception(error: &ApiError) -> PyErr {
    let ApiError { message, pointer, hint, cause, .. } = error;
    let bare = message.strip_prefix(&format!("at {pointer}")).filter(|_| !pointer.is_empty());
    let place = bare.map(|_| (Some(pointer.clone()), None, None, None));
    let message = bare.map_or(&**message, |rest| rest.trim_start_matches([':', ',', ' ']));
    let kind = cause.as_ref().map_or(ErrorKind::InvalidArgument, Error::kind);
    exception(kind, message, place, hint.as_deref(), cause.as_ref().and_then(Error::limit))
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::Request(error.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Crate(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Crate(error) => {
                let place = error.place().map(place_fields);
                exception(error.kind(), error.message(), place, error.hint(), error.limit())
            }
            Failure::Request(error) => request_exception(&error),
            Failure::Own(kind, message) => exception(kind, &message, None, None, None),
            Failure::Python(error) => error,
        }
    }
}
