//! Where passwords, keys and certificates come from, and how they are kept fresh and out of the log.

mod watch;

use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use watch::{Files, Live, Watcher};

/// Text that must not be shown. It has no `Display`, and its `Debug` gives nothing away.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret(Arc<str>);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Makes a peer's words fit for the log, even if it quotes this secret back.
    pub fn scrub(&self, words: &str) -> String {
        printable(&words.replace(self.expose(), "[hidden]"))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// Picks one value out of a file's contents, or out of the files that those name.
pub(crate) type Finder = Arc<dyn Fn(&[u8], &mut Files) -> anyhow::Result<String> + Send + Sync>;

/// The place that holds a value. It displays as the place, never as the value.
#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf),
    /// One of several values in a file.
    Entry {
        file: PathBuf,
        name: String,
        find: Finder,
    },
    /// The value of a variable or flag, which cannot change while weir runs.
    Fixed {
        name: String,
        value: Secret,
    },
}

impl Source {
    pub fn fixed(name: &str, value: &str) -> Self {
        Self::Fixed { name: name.to_owned(), value: Secret::new(value) }
    }

    /// The parser for a flag that gives the value itself, such as a user name.
    pub fn flag(name: &'static str) -> impl Fn(&str) -> Result<Self, Infallible> + Clone {
        move |value| Ok(Self::fixed(name, value))
    }
}

/// How clap parses a flag of this type: as the name of a file.
impl From<OsString> for Source {
    fn from(path: OsString) -> Self {
        Self::File(path.into())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Entry { file, name, .. } => write!(f, "{name} in {}", file.display()),
            Self::Fixed { name, .. } => f.write_str(name),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Cuts a peer's words down to one short line, so that they cannot forge log lines or flood them.
pub(crate) fn printable(words: &str) -> String {
    words.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_format_shows_a_secret() {
        let source = Source::fixed("WEIR_UPSTREAM_PASSWORD", "hunter2");
        let shown = format!("{source} {source:?} {:?}", Secret::new("hunter2"));
        assert_eq!(shown, "WEIR_UPSTREAM_PASSWORD WEIR_UPSTREAM_PASSWORD [hidden]");
    }

    #[test]
    fn a_peer_cannot_put_a_secret_or_a_line_in_the_log() {
        assert_eq!(
            Secret::new("hunter2").scrub("hunter2 is wrong\nERROR forged"),
            "[hidden] is wrong ERROR forged"
        );
        assert_eq!(printable(&"x".repeat(10_000)).len(), 300);
    }
}
