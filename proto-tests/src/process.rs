//! A child process that cannot outlive its owner, and what it costs to run.

use std::fs;
use std::io;
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::Pid;
pub use rustix::process::Signal;

/// Killed on drop, and also when this process dies without running destructors.
pub struct Process {
    child: Child,
    watchdog: Child,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let child = command.spawn()?;
        // `read` returns when the kernel closes our end of the pipe, however we exit.
        let watchdog = Command::new("sh")
            .args(["-c", "trap '' INT TERM HUP; read -r _; kill -9 $0", &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, watchdog })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr.take()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).expect("signal the child");
    }

    /// `None` while the process runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("poll the child")?;
        // The id is now free for reuse, so nothing may be left aiming at it.
        stop(&mut self.watchdog);
        Some(status)
    }

    pub fn kill(&mut self) {
        stop(&mut self.watchdog);
        stop(&mut self.child);
    }

    pub fn resident_bytes(&self) -> u64 {
        self.status_bytes("VmRSS:")
    }

    /// The part of it that is not a mapped file, such as the program itself.
    pub fn anonymous_bytes(&self) -> u64 {
        self.status_bytes("RssAnon:")
    }

    pub fn peak_resident_bytes(&self) -> u64 {
        self.status_bytes("VmHWM:")
    }

    /// User and system time of the live threads, from the scheduler's nanosecond counts.
    pub fn cpu_time(&self) -> Duration {
        self.entries("task")
            .filter_map(|task| fs::read_to_string(task.path().join("schedstat")).ok())
            .filter_map(|stat| stat.split(' ').next()?.parse().ok())
            .map(Duration::from_nanos)
            .sum()
    }

    /// What each open descriptor refers to, such as `socket:[123]` or `pipe:[456]`.
    pub fn descriptors(&self) -> Vec<String> {
        self.entries("fd")
            .filter_map(|descriptor| fs::read_link(descriptor.path()).ok())
            .map(|target| target.to_string_lossy().into_owned())
            .collect()
    }

    fn entries(&self, directory: &str) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(format!("/proc/{}/{directory}", self.id())).expect("list /proc").flatten()
    }

    fn status_bytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).expect("read /proc");
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        1024 * kib.expect("the process is alive").trim().parse::<u64>().expect("a size in kB")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn stop(child: &mut Child) {
    // Either call fails only if the child is already gone.
    let _ = child.kill();
    let _ = child.wait();
}
