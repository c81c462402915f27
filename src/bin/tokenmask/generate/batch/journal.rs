//! The file of `--output`, from which a later run learns what is left to do.
//!
//! A result is one line, written with one call. So a kill can spoil only the last line, which the
//! next run removes.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::Deserialize;

use super::feed::Line;
use super::tally::{Ending, Tally};
use crate::report::Problem;

/// How every result starts.
const START: &[u8] = br#"{"line":"#;

pub struct Journal {
    name: String,
    file: File,
    /// The checksum of each line that an earlier run has answered, by its number.
    answered: HashMap<usize, u32>,
}

/// What is read back of a result.
#[derive(Deserialize)]
struct Entry {
    line: usize,
    checksum: u32,
    finish: Option<String>,
    overruled_at: Option<usize>,
}

pub fn checksum(line: &Line) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(line.text.as_bytes());
    sum.sum()
}

impl Journal {
    /// Opens or makes the file, locks it, and counts its results in `tally`.
    pub fn open(path: &Path, tally: &mut Tally) -> Result<Self, Problem> {
        let name = path.display().to_string();
        let failed = |error: io::Error| Problem::new(format!("can't write {name}: {error}"));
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

        let (mut reader, mut answered) = (BufReader::new(&file), HashMap::new());
        let (mut bytes, mut whole) = (Vec::new(), 0);
        for number in 1.. {
            bytes.clear();
            if reader.read_until(b'\n', &mut bytes).map_err(failed)? == 0 {
                break;
            }
            let has_end = bytes.ends_with(b"\n");
            let text = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            match serde_json::from_slice::<Entry>(text) {
                Ok(entry) if answered.insert(entry.line, entry.checksum).is_none() => {
                    tally.count(Ending::new(entry.finish.as_deref(), entry.overruled_at));
                }
                _ if text.is_empty() => {}
                Err(_) if !has_end && text.iter().zip(START).all(|(one, other)| one == other) => {
                    file.set_len(whole).map_err(failed)?;
                    break;
                }
                entry => {
                    let cause = match entry {
                        Ok(_) => "a second result for one request",
                        Err(_) => "not a result that --output wrote",
                    };
                    return Err(Problem::new(format!("{name}, line {number}: this is {cause}"))
                        .with_hint("remove that line, or name a new file"));
                }
            }
            if !has_end {
                (&file).write_all(b"\n").map_err(failed)?;
                break;
            }
            whole += bytes.len() as u64;
        }
        Ok(Self { name, file, answered })
    }

    /// Whether an earlier run has answered this line.
    pub fn has(&self, line: &Line) -> Result<bool, Problem> {
        match self.answered.get(&line.number) {
            Some(&sum) if sum != checksum(line) => Err(self.other_input(line.number)),
            known => Ok(known.is_some()),
        }
    }

    /// Checks that the whole input, in which `found` lines have results, leaves no result over.
    pub fn check_all_found(&self, found: usize) -> Result<(), Problem> {
        match self.answered.len() - found {
            0 => Ok(()),
            over => Err(Problem::new(format!(
                "{over} of the results in {} are for lines that the input doesn't have",
                self.name
            ))
            .with_hint("name a new file for another input")),
        }
    }

    fn other_input(&self, number: usize) -> Problem {
        let name = &self.name;
        Problem::new(format!("line {number} of the input is not the request that {name} answers"))
            .with_hint("remove that result to run the line again, or name a new file")
    }

    pub fn append(&mut self, result: &str) -> Result<(), Problem> {
        let written = self.file.write_all(format!("{result}\n").as_bytes());
        written.map_err(|error| Problem::new(format!("can't write {}: {error}", self.name)))
    }
}
