//! Reads files and JSON.

pub mod lines;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tokenmask::{Json, Limit, Limits, Place};

use self::lines::lines;
use crate::report::{Problem, hint};

/// A decoded file.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { path.display().to_string() }
}

/// Refuses a command line on which two inputs are `-`.
pub fn check_one_stdin<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<(), Problem> {
    if paths.into_iter().filter(|path| is_stdin(path)).count() > 1 {
        return Err(
            Problem::new("two inputs can't both come from stdin").with_hint("put one in a file")
        );
    }
    Ok(())
}

fn unreadable(name: &str, error: &io::Error) -> Problem {
    Problem::new(format!("can't read {name}: {error}"))
}

/// Opens a file, or stdin for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>, Problem> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| unreadable(&name_of(path), &error))?))
}

/// Reads a file, or stdin for `-`.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).map_err(|error| unreadable(&name_of(path), &error))?;
    Ok(bytes)
}

impl Source {
    /// Reads all of a file's [`lines`].
    pub fn read(path: &Path) -> Result<Self, Problem> {
        Ok(Self { name: name_of(path), text: lines(path)?.collect::<Result<_, _>>()? })
    }

    /// The same, but it stops at the first line that takes the text past a limit.
    pub fn read_within(path: &Path, limits: &Limits, limit: Limit) -> Result<Self, Problem> {
        let (name, most, mut text) = (name_of(path), limits.get(limit), String::new());
        for line in lines(path)? {
            text += &line?;
            if text.len() as u64 > most {
                return Err(Problem::new(format!("{name} is past the `{limit}` limit of {most}"))
                    .with_hint(format!("raise it with --limit {limit}=N")));
            }
        }
        Ok(Self { name, text })
    }

    /// Parses the whole file as one JSON value.
    pub fn json(&self, limits: &Limits) -> Result<Json, Problem> {
        Json::parse(&self.text, limits).map_err(|error| Problem::from_error(self, &error))
    }

    /// The lines that are not blank, with their numbers from 1.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines()).filter(|(_, line)| !line.trim().is_empty())
    }
}

/// Parses a line of a file that has one value a line.
pub fn parse_line(line: &str, limits: &Limits) -> Result<Json, Problem> {
    Json::parse(line, limits).map_err(|error| {
        let column = match error.place() {
            Some(Place::Text { column, .. }) => format!(" at column {column}"),
            _ => String::new(),
        };
        let hint = hint(&error).unwrap_or("each line must hold one whole JSON object".into());
        Problem::new(format!("{}{column} ({hint})", error.message()))
    })
}
