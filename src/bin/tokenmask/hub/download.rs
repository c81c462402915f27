//! Brings one file into the cache. It gets its name only once its size and its hash are right.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use indicatif::{ProgressBar, ProgressStyle};

use super::cache::{Cache, writing};
use super::client::{Client, Expected, Fault, with_retries};
use crate::report::{Problem, note, printable};

const BUFFER_BYTES: usize = 256 << 10;

pub fn download(client: &Client, cache: &Cache, commit: &str, name: &str) -> Result<(), Fault> {
    let expected = with_retries(|| client.expected(commit, name))?;
    let _lock = cache.lock(&expected.hash)?;
    let blob = cache.blob(&expected.hash);
    // Another commit may have the same file, or another process may just have downloaded it.
    if !is_right(&blob, &expected)? {
        let (id, folder) = (client.id, cache.folder.display());
        note(printable(&format!("downloading {id}/{name} into {folder}")));
        if hasher(&expected).is_none() {
            Problem::new("the server gives no hash for this file, so only its size is checked")
                .show_warning();
        }
        let part = cache.blob(&format!("{}.incomplete", expected.hash));
        let transfer = Transfer { client, commit, name, size: expected.size, part: &part };
        // What an earlier run has left may be what is wrong, so then there is a second try.
        let mut tries = 1 + usize::from(length(&part) > 0);
        loop {
            transfer.complete()?;
            if is_right(&part, &expected)? {
                break;
            }
            writing(&part, |path| fs::remove_file(path))?;
            tries -= 1;
            if tries == 0 {
                let cause =
                    format!("{name} has come with the wrong size or hash, and is discarded");
                return Err(Fault::lasting(cause));
            }
        }
        writing(&blob, |blob| fs::rename(&part, blob))?;
    }
    cache.link(&expected.hash, commit, name)
}

/// The way of a file's bytes into `part`, which may have some of them already.
struct Transfer<'a> {
    client: &'a Client<'a>,
    commit: &'a str,
    name: &'a str,
    size: u64,
    part: &'a Path,
}

impl Transfer<'_> {
    /// Goes on until `part` has all bytes. Only tries that get no further than before count as failures.
    fn complete(&self) -> Result<(), Fault> {
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
        let bar = ProgressBar::new(self.size).with_style(style.expect("the template is valid"));
        while let before = length(self.part)
            && before < self.size
        {
            with_retries(|| match self.append(&bar) {
                Err(fault) if !fault.is_passing() => Err(fault),
                _ if length(self.part) > before => Ok(()),
                result => result.and(Err(Fault::passing(format!("{} ends early", self.name)))),
            })?;
        }
        Ok(())
    }

    fn append(&self, bar: &ProgressBar) -> Result<(), Fault> {
        let (start, body) = self.client.read(self.commit, self.name, length(self.part))?;
        let failed = |error| Fault::of_file(self.part, &error);
        writing(self.part, |path| {
            File::options().write(true).create(true).truncate(false).open(path)?.set_len(start)
        })?;
        let mut file = File::options().append(true).open(self.part).map_err(failed)?;
        bar.set_position(start);
        // One byte too many shows that the file is too long, and an endless one can't fill the disk.
        let mut body =
            bar.wrap_read(body.into_reader().take((self.size - start).saturating_add(1)));
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            match body.read(&mut buffer).map_err(Fault::passing)? {
                0 => return file.sync_all().map_err(failed),
                count => file.write_all(&buffer[..count]).map_err(failed)?,
            }
        }
    }
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// The Hub has SHA-256 for a large file, and Git's own hash for a small one.
fn hasher(expected: &Expected) -> Option<Context> {
    match expected.hash.len() {
        _ if !expected.hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => None,
        64 => Some(Context::new(&SHA256)),
        40 => {
            let mut hasher = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
            hasher.update(format!("blob {}\0", expected.size).as_bytes());
            Some(hasher)
        }
        _ => None,
    }
}

fn is_right(path: &Path, expected: &Expected) -> Result<bool, Fault> {
    if !path.is_file() || length(path) != expected.size {
        return Ok(false);
    }
    let Some(hasher) = hasher(expected) else { return Ok(true) };
    let hash = hash_of(path, hasher).map_err(|error| Fault::of_file(path, &error))?;
    Ok(hash.eq_ignore_ascii_case(&expected.hash))
}

fn hash_of(path: &Path, mut hasher: Context) -> io::Result<String> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; BUFFER_BYTES]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
