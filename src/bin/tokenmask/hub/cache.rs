//! One repository's part of the cache that all of Hugging Face's tools share.
//!
//! ```text
//! models--OWNER--REPO/blobs/HASH              a file's contents
//!                     snapshots/COMMIT/NAME   a link to a blob
//!                     refs/main               the latest commit that anything was downloaded from
//! .locks/models--OWNER--REPO/HASH.lock        held while that blob is written
//! ```

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::client::Fault;
use crate::report::note;

pub struct Cache {
    pub folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, id: &str) -> Self {
        let name = format!("models--{}", id.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub fn blob(&self, hash: &str) -> PathBuf {
        self.folder.join("blobs").join(hash)
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    /// Gives the first of the files that `choose` takes from a snapshot's names. The latest snapshot comes
    /// first. It has only what was downloaded at that commit, so a model may be in an older one.
    pub fn find(&self, choose: impl Fn(&[String]) -> Option<Vec<String>>) -> Option<PathBuf> {
        let latest = fs::read_to_string(self.folder.join("refs/main")).unwrap_or_default();
        let mut snapshots =
            Vec::from_iter(fs::read_dir(self.folder.join("snapshots")).ok()?.flatten());
        snapshots.sort_by_cached_key(|entry| {
            let changed = entry.metadata().and_then(|metadata| metadata.modified()).ok();
            Reverse((entry.file_name() == latest.trim(), changed))
        });
        let mut folders = snapshots.iter().map(fs::DirEntry::path);
        folders.find_map(|folder| Some(folder.join(choose(&list(&folder, ""))?.first()?)))
    }

    /// Waits until no other process writes this blob. The lock ends when the file is dropped.
    pub fn lock(&self, hash: &str) -> Result<File, Fault> {
        let path = self.locks.join(format!("{hash}.lock"));
        let file = writing(&path, |path| File::options().append(true).create(true).open(path))?;
        // Some network file systems have no locks. A download is still checked there.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            note("waiting for another process that is downloading the same file");
            file.lock().map_err(|error| Fault::of_file(&path, &error))?;
        }
        Ok(file)
    }

    /// Gives a blob its name in a snapshot.
    pub fn link(&self, hash: &str, commit: &str, name: &str) -> Result<(), Fault> {
        writing(&self.snapshot(commit).join(name), |path| {
            // Another process may have made the link, and be loading the model through it.
            if path.exists() {
                return Ok(());
            }
            // A link may be left from a blob that has been deleted.
            let _ = fs::remove_file(path);
            let up = "../".repeat(name.split('/').count() + 1);
            // Not every system lets a user make links.
            symlink(&Path::new(&up).join("blobs").join(hash), path)
                .or_else(|_| fs::rename(self.blob(hash), path))
        })
    }

    pub fn set_latest(&self, commit: &str) -> Result<(), Fault> {
        writing(&self.folder.join("refs/main"), |path| {
            File::create(path)?.write_all(commit.as_bytes())
        })
    }
}

/// Makes a file's folder, and then does something to the file.
pub fn writing<T>(path: &Path, write: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, Fault> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write(path));
    written.map_err(|error| Fault::of_file(path, &error))
}

fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    // Windows follows a link only if its target has backslashes.
    #[cfg(windows)]
    return std::os::windows::fs::symlink_file(PathBuf::from_iter(target.components()), link);
}

/// The files under a folder, named as the Hub names them.
fn list(folder: &Path, prefix: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            names.extend(list(&entry.path(), &format!("{name}/")));
        } else if entry.path().exists() {
            names.push(name);
        }
    }
    names
}
