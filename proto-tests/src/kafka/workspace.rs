//! Where a cluster keeps its data and logs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Ignored by git, and safe to delete.
pub const CACHE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.cache");

/// The lowest-numbered `.cache/cluster-N` that is not in use.
///
/// It is emptied when claimed rather than when dropped: the logs of a failed run stay readable,
/// and clusters that are never dropped do not pile up.
pub struct Workspace {
    path: PathBuf,
    _lock: File,
}

impl Workspace {
    pub fn claim() -> Self {
        (0..u32::MAX).find_map(Self::try_claim).expect("a free directory")
    }

    fn try_claim(number: u32) -> Option<Self> {
        let path = Path::new(CACHE).join(format!("cluster-{number}"));
        let lock = lock_file(&format!("cluster-{number}"));
        lock.try_lock().ok()?;
        recreate(&path);
        Some(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A file to lock while using the cache entry called `name`.
pub fn lock_file(name: &str) -> File {
    fs::create_dir_all(CACHE).expect("create the cache");
    File::create(format!("{CACHE}/{name}.lock")).expect("create a lock file")
}

pub fn recreate(directory: &Path) {
    if directory.exists() {
        fs::remove_dir_all(directory).expect("remove an earlier run's files");
    }
    fs::create_dir_all(directory).expect("create a directory in the cache");
}
