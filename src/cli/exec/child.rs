//! Starts the command, passes signals on to it, and waits for its end.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write, stderr};
use std::net::SocketAddr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

use super::signals::{self, Signals};
use crate::address::HostPort;
use crate::config::{ADMIN_VARIABLE, SECRET_VARIABLES};

const PLACEHOLDER: &[u8] = b"{weir}";
const BOOTSTRAP_VARIABLE: &str = "KAFKA_BOOTSTRAP_SERVERS";

/// These two are what a shell exits with.
const NOT_FOUND: u8 = 127;
const CANNOT_RUN: u8 = 126;

pub(super) struct Launch<'a> {
    words: &'a [OsString],
    /// As weir was started. It raises its own, and a program that uses `select` may break on that.
    open_files: Rlimit,
}

impl<'a> Launch<'a> {
    pub fn new(words: &'a [OsString]) -> Self {
        Self { words, open_files: getrlimit(Resource::Nofile) }
    }

    /// Returns the code to exit with, as an error if the command could not be started.
    pub async fn run(
        &self,
        bootstrap: &HostPort,
        admin: Option<SocketAddr>,
        signals: &mut Signals,
    ) -> Result<u8, u8> {
        let mut command = self.command(&bootstrap.to_string(), admin);
        let ended = async { wait(self.spawn(&mut command)?, signals).await }.await;
        ended.map_err(|error| {
            let program = command.get_program().display();
            let _ = writeln!(stderr(), "error: cannot run `{program}`: {error}");
            if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
        })
    }

    fn command(&self, bootstrap: &str, admin: Option<SocketAddr>) -> Command {
        let mut words = self.words.iter().map(|word| fill_in(word, bootstrap));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).env(BOOTSTRAP_VARIABLE, bootstrap);
        match admin {
            Some(admin) => command.env(ADMIN_VARIABLE, admin.to_string()),
            None => command.env_remove(ADMIN_VARIABLE),
        };
        // weir logs in so that the command need not hold the credentials.
        for secret in SECRET_VARIABLES {
            command.env_remove(secret);
        }
        command
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let raised = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, self.open_files)?;
        let child = command.spawn();
        // It was in force a moment ago, so it is allowed.
        let _ = setrlimit(Resource::Nofile, raised);
        child
    }
}

/// Only this reaps the child, so its id cannot have gone to another process when it is signalled.
async fn wait(mut child: Child, signals: &mut Signals) -> io::Result<u8> {
    loop {
        let passed_on = signals.next().await.and_then(Signal::from_named_raw);
        if let Some(status) = child.try_wait()? {
            signals.clear();
            let by_signal = status.signal().map(signals::exit_code);
            return Ok(by_signal.unwrap_or_else(|| status.code().unwrap_or(1) as u8));
        }
        if let Some(signal) = passed_on {
            // A command that has become another user cannot be signalled, and is still waited for.
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
}

/// An argument need not be UTF-8.
fn fill_in(word: &OsStr, bootstrap: &str) -> OsString {
    let (mut filled, mut rest) = (Vec::new(), word.as_bytes());
    while let Some((&first, others)) = rest.split_first() {
        rest = match rest.strip_prefix(PLACEHOLDER) {
            Some(after) => {
                filled.extend(bootstrap.as_bytes());
                after
            }
            None => {
                filled.push(first);
                others
            }
        };
    }
    OsString::from_vec(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_placeholder_is_filled_in_and_nothing_else_changes() {
        let word = OsStr::from_bytes(b"\xff{{weir},{weir}{WEIR}{weir");
        assert_eq!(fill_in(word, "h:1").as_bytes(), b"\xff{h:1,h:1{WEIR}{weir");
    }
}
