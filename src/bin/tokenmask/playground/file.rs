//! The grammar's file.
//!
//! Its *version* is a hash of its bytes. The page names the version that it has seen, and nothing is written over another.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::input::{Source, is_stdin};
use crate::load::{GrammarArgs, Kind};
use crate::report::Problem;

pub struct GrammarFile {
    pub path: PathBuf,
    kind: Kind,
    hasher: RandomState,
    /// Held from the check of the version to the end of the writing.
    saving: Mutex<()>,
}

impl GrammarFile {
    pub fn open(path: PathBuf, options: &GrammarArgs) -> Result<Self, Problem> {
        // A pipe can't be read again.
        if is_stdin(&path) || path.exists() && !path.is_file() {
            return Err(Problem::new(format!(
                "the playground follows a file, and {} is none",
                path.display()
            )));
        }
        let kind = options.kind_of(&path, &Source::read(&path)?)?;
        Ok(Self { path, kind, hasher: RandomState::new(), saving: Mutex::default() })
    }

    pub fn describe(&self) -> Value {
        json!({
            "name": self.path.file_name().unwrap_or_default().to_string_lossy(),
            "path": std::path::absolute(&self.path).unwrap_or_default().to_string_lossy(),
            "kind": self.kind.to_possible_value().as_ref().map(|kind| kind.get_name()),
        })
    }

    fn version_of(&self, bytes: Option<&[u8]>) -> String {
        format!("{:x}", self.hasher.hash_one(bytes))
    }

    /// `null` if the file still has the `known` version. Otherwise its version, with its text or with why it can't be read.
    pub fn changes_since(&self, known: &str) -> Value {
        // If the file changes between the two readings, the version is the older one, and so guards against saving.
        let version = self.version_of(std::fs::read(&self.path).ok().as_deref());
        match (version != known).then(|| Source::read(&self.path)) {
            None => Value::Null,
            Some(Ok(source)) => {
                json!({"version": version, "text": source.text.replace("\r\n", "\n")})
            }
            Some(Err(problem)) => json!({"version": version, "error": problem.to_string()}),
        }
    }

    /// Gives the new version, or `null` if the file no longer has the one that was `seen`.
    pub fn save(&self, text: &str, seen: &str) -> Result<Value, Problem> {
        let (_guard, old) = (self.saving.lock(), std::fs::read(&self.path).ok());
        if self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
            return Err(Problem::new("a packed file is not written").with_hint("unpack it first"));
        } else if self.version_of(old.as_deref()) != seen {
            return Ok(Value::Null);
        }
        let has_crlf = Source::read(&self.path).is_ok_and(|source| source.text.contains("\r\n"));
        let bytes = encoded_like(
            &old.unwrap_or_default(),
            &if has_crlf { text.replace('\n', "\r\n") } else { text.into() },
        );
        replace(&self.path, &bytes).map_err(|error| {
            Problem::new(format!("can't write {}: {error}", self.path.display()))
        })?;
        Ok(self.version_of(Some(&bytes)).into())
    }
}

/// A text with the byte order mark that `old` has, and in the encoding that the mark stands for.
fn encoded_like(old: &[u8], text: &str) -> Vec<u8> {
    let marked = format!("\u{FEFF}{text}");
    match old {
        [0xFF, 0xFE, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xEF, 0xBB, 0xBF, ..] => marked.into(),
        _ => text.into(),
    }
}

/// A failure leaves the old file whole. A link stays a link, and the permissions stay as they are.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Ok(target) = path.canonicalize() else { return std::fs::write(path, bytes) };
    let permissions = target.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let mut new = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(permissions)?;
    new.as_file().sync_all()?;
    new.persist(&target)?;
    Ok(())
}
