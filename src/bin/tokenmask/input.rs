//! Reads files and JSON.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tokenmask::{Limit, Limits};

use crate::lines::Lines;
use crate::report::Problem;

/// The deepest JSON that the stack holds, however far the `nesting` limit is raised.
const MAX_JSON_DEPTH: u64 = 50_000;

/// A decoded file.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// Why a text is not JSON that can be read.
pub struct JsonError {
    pub message: String,
    pub hint: Option<&'static str>,
    pub offset: usize,
}

impl JsonError {
    /// The whole message, for a file that has one value a line.
    pub fn in_one_line(&self) -> String {
        let hint = self.hint.unwrap_or("each line must hold one whole JSON object");
        format!("{} ({hint})", self.message.replace(" at line 1 column", " at column"))
    }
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

pub fn unreadable(name: &str, error: &io::Error) -> Problem {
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
    /// Reads all of a file's [`Lines`].
    pub fn read(path: &Path) -> Result<Self, Problem> {
        Ok(Self { name: name_of(path), text: Lines::open(path)?.collect::<Result<_, _>>()? })
    }

    /// Parses the whole file as one JSON value.
    pub fn json(&self, limits: &Limits) -> Result<Value, Problem> {
        parse_json(&self.text, limits).map_err(|error| {
            let problem = Problem::new(format!("{}: {}", self.name, error.message));
            let problem = problem.quoting(self, error.offset);
            match error.hint {
                Some(hint) => problem.with_hint(hint),
                None => problem,
            }
        })
    }

    /// The lines that are not blank, with their numbers from 1.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines()).filter(|(_, line)| !line.trim().is_empty())
    }
}

/// Parses JSON as deep as the `nesting` limit allows, where serde_json alone stops at 128 levels.
pub fn parse_json(text: &str, limits: &Limits) -> Result<Value, JsonError> {
    // A subschema lies up to two levels below its parent, and a case or a tool wraps the root.
    let max_depth = limits.get(Limit::Nesting).saturating_mul(2).saturating_add(8);
    if let Some(offset) = too_deep_at(text, max_depth.min(MAX_JSON_DEPTH)) {
        let (message, hint) = if max_depth < MAX_JSON_DEPTH {
            let limit = limits.get(Limit::Nesting);
            let hint = "raise it with `--limit nesting=N`";
            (format!("the JSON is past the `nesting` limit of {limit}"), Some(hint))
        } else {
            (format!("the JSON nests deeper than {MAX_JSON_DEPTH} levels"), None)
        };
        return Err(JsonError { message, hint, offset });
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let value = Value::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
    value.map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        JsonError {
            message: format!("not valid JSON: {error}"),
            hint: likely_cause(text, offset),
            offset,
        }
    })
}

fn too_deep_at(text: &str, max_depth: u64) -> Option<usize> {
    let (mut depth, mut in_string, mut escaped) = (0u64, false, false);
    text.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > max_depth
    })
}

fn likely_cause(text: &str, offset: usize) -> Option<&'static str> {
    let is_yaml =
        |line: &str| line.starts_with("---") || line.contains(": ") || line.ends_with(':');
    let first_line =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    match text.as_bytes().get(offset..)? {
        [b'/', b'/' | b'*', ..] => Some("JSON has no comments; remove them"),
        [b'`', ..] => Some("remove the Markdown fence around the JSON"),
        _ if first_line.is_some_and(|line| !line.starts_with(['{', '[']) && is_yaml(line)) => {
            Some("this looks like YAML; convert it to JSON")
        }
        [b'#', ..] => Some("JSON has no comments; remove them"),
        [b'\'', ..] | [0xE2, 0x80, 0x9C, ..] => Some("JSON strings take straight double quotes"),
        _ => None,
    }
}
