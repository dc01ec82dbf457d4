//! A real terminal to run a command in: a tmux server of the test's own.

use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use proto_tests::process::Process;
use proto_tests::wait::{wait_for, wait_until};
use tempfile::TempDir;

use crate::stage::finish;

pub struct Terminal {
    _server: Process,
    directory: TempDir,
}

impl Terminal {
    pub fn open(columns: u16, rows: u16, shell_command: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let mut server = tmux(&directory);
        server.arg("-D").stdin(Stdio::null()).stdout(Stdio::null());
        let terminal = Self { _server: Process::spawn(&mut server).expect("run tmux"), directory };
        wait_until("tmux to listen", || {
            UnixStream::connect(terminal.directory.path().join("socket")).is_ok()
        });
        let (columns, rows) = (columns.to_string(), rows.to_string());
        terminal.tell(&["new-session", "-d", "-x", &columns, "-y", &rows, shell_command]);
        terminal
    }

    /// Runs a tmux command.
    #[track_caller]
    pub fn tell(&self, words: &[&str]) -> String {
        // -N: never start a second server, which nothing would stop.
        finish(tmux(&self.directory).arg("-N").args(words)).expect_success()
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, shows: impl Fn(&str) -> bool) -> String {
        let mut last = String::new();
        wait_for(what, || {
            let screen = self.tell(&["capture-pane", "-p"]);
            if screen != last {
                eprintln!("{}", screen.trim_end());
                last.clone_from(&screen);
            }
            shows(&screen).then_some(screen)
        })
    }
}

fn tmux(directory: &TempDir) -> Command {
    let mut tmux = Command::new("tmux");
    tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(directory.path().join("socket"));
    tmux.env("LC_ALL", "C.UTF-8").env("SHELL", "/bin/sh").env_remove("TMUX").env_remove("NO_COLOR");
    tmux
}
