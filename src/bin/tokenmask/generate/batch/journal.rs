//! The file of `--output`, from which a later run learns what is left to do.
//!
//! A result is one line, written with one call, so a kill can spoil only the last line. A later run drops
//! such a line, and the results that are errors, but only once it has a result of its own to add.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokenmask::Json;
use tokenmask::llama::{Finish, Generation};

use super::feed::Line;
use super::fingerprint::{Fingerprint, checksum};
use crate::report::Problem;

/// How every result starts.
const START: &[u8] = br#"{"line":"#;

pub struct Journal {
    path: PathBuf,
    file: File,
    flags: Fingerprint,
    /// The results of earlier runs that stand, by the number of their request's line.
    answered: HashMap<usize, Record>,
    /// The numbers of the file's own lines that are to be dropped.
    stale: HashSet<usize>,
    lacks_line_end: bool,
}

/// What is read back of a result.
#[derive(Deserialize)]
struct Record {
    line: usize,
    checksum: u32,
    /// An error has none.
    finish: Option<Finish>,
    overruled_at: Option<usize>,
    /// Version 0.2 recorded none.
    flags: Option<Fingerprint>,
}

impl Journal {
    /// Opens or makes the file, locks it, and checks that its results come from the same `flags`.
    pub fn open(path: &Path, flags: Fingerprint) -> Result<Self, Problem> {
        let name = path.display();
        let failed = |error| cant_write(path, &error);
        if path.exists() && !path.is_file() {
            return Err(Problem::new(format!("{name} is not a regular file"))
                .with_hint("without --output, the results go to stdout"));
        }
        let file =
            File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        // Some network file systems have no locks, which is no reason to stop.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Problem::new(format!("another run is writing {name}")));
        }

        let (mut answered, mut stale, mut lacks_line_end) = (HashMap::new(), HashSet::new(), false);
        for (number, bytes) in (1..).zip(raw_lines(&file)) {
            let bytes = bytes.map_err(failed)?;
            lacks_line_end = !bytes.ends_with(b"\n");
            let text = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            let is_cut_short =
                lacks_line_end && text.iter().zip(START).all(|(one, other)| one == other);
            let cause = match serde_json::from_slice::<Record>(text) {
                _ if text.is_empty() => continue,
                Ok(mut record @ Record { finish: Some(_), .. }) => {
                    record
                        .flags
                        .take()
                        .map_or(Ok(()), |earlier| compare(&earlier, &flags, path))?;
                    match answered.insert(record.line, record) {
                        Some(_) => "a second result for one request",
                        None => continue,
                    }
                }
                Err(_) if !is_cut_short => "not a result that --output wrote",
                _ => {
                    stale.insert(number);
                    continue;
                }
            };
            return Err(Problem::new(format!("{name}, line {number}: this is {cause}"))
                .with_hint("remove that line, or name a new file"));
        }
        Ok(Self { path: path.into(), file, flags, answered, stale, lacks_line_end })
    }

    /// How an earlier run's result for this line ended, if there is one.
    pub fn find(&self, line: &Line) -> Result<Option<Generation>, Problem> {
        let Some(record) = self.answered.get(&line.number) else { return Ok(None) };
        if record.checksum != checksum(&line.text) {
            let (number, name) = (line.number, self.path.display());
            return Err(Problem::new(format!(
                "line {number} of the input is not the request that {name} answers"
            ))
            .with_hint("remove that result to run the line again, or name a new file"));
        }
        // Reading it as a saved generation brings an earlier version's `finish` up to date.
        let ending =
            serde_json::json!({"finish": record.finish, "overruled_at": record.overruled_at});
        Ok(serde_json::from_value(ending).ok())
    }

    /// The results of earlier runs that stand, each with the number of its own line in the file.
    pub fn earlier_results(&mut self) -> Result<Vec<Line>, Problem> {
        let failed = |error| Problem::new(format!("can't read {}: {error}", self.path.display()));
        self.file.rewind().map_err(failed)?;
        let mut results = Vec::new();
        for (number, bytes) in (1..).zip(raw_lines(&self.file)) {
            let bytes = bytes.map_err(failed)?;
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{FEFF}').trim_ascii();
            if !text.is_empty() && !self.stale.contains(&number) {
                results.push(Line { number, text: text.into() });
            }
        }
        Ok(results)
    }

    /// Checks that the whole input, in which `found` lines have results, leaves no result over.
    pub fn check_all_found(&self, found: usize) -> Result<(), Problem> {
        match self.answered.len() - found {
            0 => Ok(()),
            over => Err(Problem::new(format!(
                "{over} of the results in {} are for lines that the input doesn't have",
                self.path.display()
            ))
            .with_hint("name a new file for another input")),
        }
    }

    pub fn append(&mut self, line: &Line, mut result: Json) -> Result<(), Problem> {
        result["checksum"] = checksum(&line.text).into();
        result["flags"] = self.flags.clone().into_iter().collect();
        let written =
            self.tidy().and_then(|()| self.file.write_all(format!("{result}\n").as_bytes()));
        written.map_err(|error| cant_write(&self.path, &error))
    }

    /// Replaces the file with a copy that has only whole lines, and none that is stale. The copy takes the
    /// file's name in one step, so a kill loses nothing.
    fn tidy(&mut self) -> io::Result<()> {
        if self.stale.is_empty() && !self.lacks_line_end {
            return Ok(());
        }
        let path = self.path.canonicalize()?;
        let copy = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let mut writer = BufWriter::new(copy.as_file());
        self.file.rewind()?;
        for (_, bytes) in
            (1..).zip(raw_lines(&self.file)).filter(|(at, _)| !self.stale.contains(at))
        {
            writer.write_all(&[bytes?.trim_ascii_end(), b"\n"].concat())?;
        }
        writer.into_inner()?.sync_all()?;
        copy.as_file().set_permissions(self.file.metadata()?.permissions())?;
        let _ = copy.as_file().try_lock();
        (self.file, self.stale, self.lacks_line_end) = (copy.persist(path)?, HashSet::new(), false);
        Ok(())
    }
}

/// With their line ends.
fn raw_lines(file: &File) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut reader = BufReader::new(file);
    std::iter::from_fn(move || {
        let mut bytes = Vec::new();
        reader.read_until(b'\n', &mut bytes).map(|read| (read > 0).then_some(bytes)).transpose()
    })
}

fn compare(earlier: &Fingerprint, now: &Fingerprint, path: &Path) -> Result<(), Problem> {
    let Some(flag) = earlier.keys().chain(now.keys()).find(|&it| earlier.get(it) != now.get(it))
    else {
        return Ok(());
    };
    Err(Problem::new(format!("the results in {} were made with another --{flag}", path.display()))
        .with_hint("resume with the same model and flags, or name a new file"))
}

fn cant_write(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("can't write {}: {error}", path.display()))
}
