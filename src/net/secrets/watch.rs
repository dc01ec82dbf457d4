//! weir's file watcher: values built from files, and built again when those files change.
//!
//! Each file is read again by its path and compared. Unlike inotify, that works on every file
//! system, and sees Kubernetes swap a symlink further up the path.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;
use tracing::{info, warn};

use super::{Secret, Source};
use crate::text;

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// How long a changed file must stay the same before it is used. Half a file may well be valid.
const SETTLE: Duration = Duration::from_millis(250);

/// Several times the largest CA bundle in common use.
const MAX_FILE_SIZE: u64 = 4 << 20;

/// The latest good value. Reading it never waits for a file.
#[derive(Clone, Debug)]
pub(crate) struct Live<T>(watch::Receiver<T>);

impl<T: Clone> Live<T> {
    pub fn get(&self) -> T {
        self.0.borrow().clone()
    }

    /// The value, if it is newer than the last that this copy took.
    pub fn take_change(&mut self) -> Option<T> {
        self.0.has_changed().is_ok_and(|it| it).then(|| self.0.borrow_and_update().clone())
    }

    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

/// Reads sources, and remembers what they held.
#[derive(Default)]
pub(crate) struct Files {
    /// `None` for a file that could not be read.
    watched: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// A pipe, as in `--upstream-password-file <(vault …)`, can be read only once.
    pipes: BTreeMap<PathBuf, Vec<u8>>,
}

impl Files {
    pub fn bytes(&mut self, source: &Source) -> Result<Vec<u8>> {
        match source {
            Source::File(path) => self.read(path),
            Source::Entry { file, find, .. } => {
                Ok(find(&self.read(file)?, self).context(source.to_string())?.into_bytes())
            }
            Source::Fixed { value, .. } => Ok(value.expose().into()),
        }
    }

    /// A password or the like. Spaces at its ends may be part of it, so they are kept.
    pub fn secret(&mut self, source: &Source) -> Result<Secret> {
        let line = self.only_line(source)?;
        if line.expose() != line.expose().trim() {
            warn!("{source} begins or ends with a space, which weir takes as part of the value");
        }
        Ok(line)
    }

    /// The one line that is not blank, without the line ending that `echo` and editors add.
    pub fn only_line(&mut self, source: &Source) -> Result<Secret> {
        let bytes = self.bytes(source)?;
        let text = text::decode(&bytes);
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let (number, line) = lines.next().with_context(|| format!("{source} is empty"))?;
        ensure!(
            lines.next().is_none() && !line.contains('\0'),
            "{source} must hold the value alone, on one line"
        );
        ensure!(!text::is_damaged(line), "{source}: line {number}: {}", text::DAMAGED);
        Ok(Secret::new(line.trim_end_matches('\r')))
    }

    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        // Two values from one file must come from the same version of it.
        if let Some(contents) = self.pipes.get(path).or_else(|| self.watched.get(path)?.as_ref()) {
            return Ok(contents.clone());
        }
        let is_pipe = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        let contents = read_bounded(path);
        match &contents {
            Ok(contents) if is_pipe => drop(self.pipes.insert(path.to_owned(), contents.clone())),
            _ => drop(self.watched.insert(path.to_owned(), contents.as_ref().ok().cloned())),
        }
        contents.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Whether a file has changed and then settled. If so, later reads get the settled contents.
    fn refresh(&mut self) -> bool {
        let read_all = || -> BTreeMap<_, _> {
            self.watched.keys().map(|path| (path.clone(), read_bounded(path).ok())).collect()
        };
        let latest = read_all();
        if latest == self.watched {
            return false;
        }
        thread::sleep(SETTLE);
        let has_settled = read_all() == latest;
        if has_settled {
            self.watched = latest;
        }
        has_settled
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    if File::open(path)?.take(MAX_FILE_SIZE).read_to_end(&mut contents)? as u64 == MAX_FILE_SIZE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(contents)
}

/// Rebuilds one value if need be, and says whether anybody still uses it.
type Refresh = Box<dyn FnMut() -> bool + Send>;

#[derive(Default)]
pub(crate) struct Watcher {
    refreshes: Vec<Refresh>,
    /// How many values are out of date, since a file of theirs has changed for the worse.
    pub rejected: Arc<AtomicUsize>,
}

impl Watcher {
    /// Builds a value now, and again whenever a file that `build` read has changed.
    pub fn load<T: Send + Sync + 'static>(
        &mut self,
        what: &'static str,
        build: impl Fn(&mut Files) -> Result<T> + Send + 'static,
    ) -> Result<Live<T>> {
        let mut files = Files::default();
        let (latest, live) =
            watch::channel(build(&mut files).with_context(|| format!("cannot load {what}"))?);
        if !files.watched.is_empty() {
            let (rejected, mut was_rejected) = (self.rejected.clone(), false);
            self.refreshes.push(Box::new(move || {
                if files.refresh() {
                    let built = build(&mut files);
                    match (std::mem::replace(&mut was_rejected, built.is_err()), built.is_err()) {
                        (false, true) => _ = rejected.fetch_add(1, Relaxed),
                        (true, false) => _ = rejected.fetch_sub(1, Relaxed),
                        _ => {}
                    }
                    match built {
                        Ok(value) => {
                            latest.send_replace(value);
                            info!("reloaded {what}");
                        }
                        Err(error) => {
                            warn!("cannot reload {what}, so weir keeps what it had: {error:#}")
                        }
                    }
                }
                !latest.is_closed()
            }));
        }
        Ok(Live(live))
    }

    /// Tells the receiver each time that the file at `path` has changed, appeared or gone.
    pub fn changes(&mut self, path: &Path) -> watch::Receiver<()> {
        let mut files = Files::default();
        // The caller learns of a failure when it reads the file itself.
        let _ = files.read(path);
        let (sender, changes) = watch::channel(());
        self.refreshes.push(Box::new(move || {
            if files.refresh() {
                sender.send_replace(());
            }
            !sender.is_closed()
        }));
        changes
    }

    /// Watches from a thread of its own, so that a hung mount delays no connection. With no file to
    /// watch, it starts no thread.
    pub fn start(mut self) -> io::Result<()> {
        if !self.refreshes.is_empty() {
            thread::Builder::new().name("weir-files".into()).spawn(move || {
                while !self.refreshes.is_empty() {
                    thread::sleep(CHECK_EVERY);
                    self.check();
                }
            })?;
        }
        Ok(())
    }

    fn check(&mut self) {
        self.refreshes.retain_mut(|refresh| refresh());
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;

    fn watch_secret(watcher: &mut Watcher, source: Source) -> Result<Live<Secret>> {
        watcher.load("the password", move |files| files.secret(&source))
    }

    #[test]
    fn a_broken_or_missing_file_keeps_the_old_value_until_it_is_mended() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("password");
        fs::write(&path, " first \r\n").unwrap();
        let mut watcher = Watcher::default();
        let password = watch_secret(&mut watcher, Source::File(path.clone())).unwrap();

        fs::write(&path, "").unwrap();
        watcher.check();
        assert_eq!(password.get().expose(), " first ");

        fs::remove_file(&path).unwrap();
        watcher.check();
        assert_eq!(password.get().expose(), " first ");

        fs::write(&path, "second").unwrap();
        watcher.check();
        assert_eq!(password.get().expose(), "second");

        drop(password);
        watcher.check();
        assert!(watcher.refreshes.is_empty());
    }

    #[test]
    fn a_file_is_reloaded_beside_a_pipe_that_is_read_once() {
        let (pipe, mut writer) = io::pipe().unwrap();
        writer.write_all(b"piped").unwrap();
        drop(writer);
        let file = tempfile::NamedTempFile::new().unwrap();
        let sources = [format!("/dev/fd/{}", pipe.as_raw_fd()).into(), file.path().to_owned()]
            .map(Source::File);
        let mut watcher = Watcher::default();
        let both = move |files: &mut Files| {
            Ok([files.bytes(&sources[0])?, files.bytes(&sources[1])?].concat())
        };
        let both = watcher.load("both", both).unwrap();

        fs::write(&file, ", and new").unwrap();
        watcher.check();
        assert_eq!(both.get(), b"piped, and new");
    }

    #[test]
    fn a_secret_is_read_in_each_encoding_that_can_be_told_for_sure() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            Files::default().secret(&Source::File(file.path().into()))
        };
        let saved: [&[u8]; 5] = [
            b"p\xC3\xA4",
            b"\np\xC3\xA4\n  \n",
            b"\xEF\xBB\xBFp\xC3\xA4\r\n",
            b"\xFF\xFEp\0\xE4\0",
            b"\xFE\xFF\0p\0\xE4",
        ];
        for bytes in saved {
            assert_eq!(read(bytes).unwrap().expose(), "pä", "{bytes:?}");
        }
        let latin_1 = read(b"p\xE4").unwrap_err().to_string();
        assert!(
            latin_1.contains("line 1") && latin_1.contains("save the file as UTF-8"),
            "{latin_1}"
        );
    }

    #[test]
    fn a_variable_is_not_watched() {
        let mut watcher = Watcher::default();
        let password = watch_secret(&mut watcher, Source::fixed("PASSWORD", "fixed")).unwrap();
        assert_eq!(password.get().expose(), "fixed");
        assert!(watcher.refreshes.is_empty());
    }

    #[test]
    fn mistakes_name_the_place_and_not_the_contents() {
        let refusal = |source| format!("{:#}", Files::default().secret(&source).unwrap_err());
        assert_eq!(
            refusal(Source::fixed("PASSWORD", "a\nb")),
            "PASSWORD must hold the value alone, on one line"
        );
        assert_eq!(refusal(Source::fixed("PASSWORD", " \t\n")), "PASSWORD is empty");
        assert_eq!(
            refusal(Source::File("/dev/zero".into())),
            "cannot read /dev/zero: file too large"
        );
    }
}
