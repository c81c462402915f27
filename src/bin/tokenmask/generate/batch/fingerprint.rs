//! What a batch's results record of the model and the flags, so that a later run can compare its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use clap::{ArgMatches, CommandFactory};
use flate2::Crc;

use crate::input::Source;
use crate::load::runtime::model_file;
use crate::report::Problem;
use crate::{Cli, generate::Args};

/// The flags that say where and how fast a batch runs, how much it may take, or which cases `eval` runs and
/// shows. Any other counts.
const FREE_TO_CHANGE: [&str; 18] = [
    "batch",
    "checkpoint-ram",
    "compare",
    "ctx-size",
    "draft",
    "engine",
    "gpu-layers",
    "json",
    "limit",
    "mistakes",
    "output",
    "parallel",
    "skip",
    "swa-full",
    "take",
    "task",
    "threads",
    "verbose",
];

/// A model is known by its size and by this many blocks, spread over its file, since all would take long.
const BLOCKS: u64 = 256;
const BLOCK_BYTES: u64 = 16 << 10;

/// A checksum for each flag that doesn't have its default value, by the flag's name.
pub type Fingerprint = BTreeMap<String, u32>;

pub fn checksum(text: &str) -> u32 {
    let mut sum = Crc::new();
    sum.update(text.as_bytes());
    sum.sum()
}

/// `matches` is the whole command line. `files` has the texts of the flags' files that have been read, since
/// stdin can't be read again.
pub fn of_run(
    args: &Args,
    matches: &ArgMatches,
    files: &[(&str, String)],
) -> Result<Fingerprint, Problem> {
    let mut command = Cli::command();
    command.build();
    let (subcommand, matches) = matches.subcommand().expect("clap requires one");
    let mut sums = Fingerprint::new();
    for flag in command.find_subcommand(subcommand).into_iter().flat_map(|it| it.get_arguments()) {
        let Some(name) = flag.get_long().filter(|name| !FREE_TO_CHANGE.contains(name)) else {
            continue;
        };
        let Ok(Some(values)) = matches.try_get_raw(flag.get_id().as_str()) else { continue };
        let values = Vec::from_iter(values);
        if !values.is_empty() && values == flag.get_default_values() {
            continue;
        }
        let mut texts = Vec::new();
        for value in values {
            let (path, text) = (Path::new(value), value.to_string_lossy());
            texts.push(
                match files.iter().find(|(known, text)| *known == name && !text.is_empty()) {
                    Some((_, text)) => text.replace('\r', ""),
                    None if ["chat-template", "tool-format"].contains(&name) && path.is_file() => {
                        Source::read(path)?.text.replace('\r', "")
                    }
                    // `0` and `0.0` are the same temperature.
                    None => text.parse::<f64>().map_or(text.into(), |number| number.to_string()),
                },
            );
        }
        sums.insert(name.into(), checksum(&texts.join("\0")));
    }
    let path = model_file(&args.runtime.model)?;
    let unreadable = |error| Problem::new(format!("can't load {}: {error}", path.display()));
    sums.insert("model".into(), of_model(&path).map_err(unreadable)?);
    Ok(sums)
}

fn of_model(path: &Path) -> io::Result<u32> {
    let (mut file, mut bytes, mut sum) = (File::open(path)?, Vec::new(), Crc::new());
    let size = file.metadata()?.len();
    for block in 0..BLOCKS {
        file.seek(SeekFrom::Start(size / BLOCKS * block))?;
        (&file).take(BLOCK_BYTES).read_to_end(&mut bytes)?;
    }
    sum.update(&size.to_le_bytes());
    sum.update(&bytes);
    Ok(sum.sum())
}
