//! The signals that are meant for the command, and which of them it has had already.

use std::future::pending;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;
use tokio::sync::mpsc::{self, Receiver};

const STOPS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

pub(super) struct Signals(Receiver<Origin>);

impl Signals {
    pub fn listen() -> Result<Self> {
        // One that `nohup` or a shell's `&` ignores stays so, and the command inherits that.
        let ignored = ignored();
        let is_heard = |signal: &i32| ignored & (1 << (signal - 1)) == 0;
        let wanted = STOPS.into_iter().chain([SIGUSR1, SIGUSR2]).filter(is_heard).chain([SIGCHLD]);
        let mut signals =
            SignalsInfo::<WithOrigin>::new(wanted).context("cannot handle signals")?;
        let (sender, receiver) = mpsc::channel(16);
        let forward = move || signals.forever().try_for_each(|it| sender.blocking_send(it).ok());
        let thread = std::thread::Builder::new().name("weir-signals".into());
        thread.spawn(forward).context("cannot handle signals")?;
        Ok(Self(receiver))
    }

    /// Waits for any signal, SIGCHLD included, and returns it if it must be passed on.
    pub async fn next(&mut self) -> Option<i32> {
        let Origin { signal, process, .. } = self.receive().await;
        // A terminal sends its keys' signals to the whole foreground group, and so to the command.
        let is_from_keys = process.is_none() && [SIGINT, SIGQUIT].contains(&signal);
        (signal != SIGCHLD && !is_from_keys).then_some(signal)
    }

    /// Waits for a signal that asks to stop.
    pub async fn next_stop(&mut self) -> i32 {
        loop {
            let signal = self.receive().await.signal;
            if STOPS.contains(&signal) {
                return signal;
            }
        }
    }

    /// Forgets those that came while the command ran, which were meant for it.
    pub fn clear(&mut self) {
        while self.0.try_recv().is_ok() {}
    }

    async fn receive(&mut self) -> Origin {
        match self.0.recv().await {
            Some(origin) => origin,
            None => pending().await,
        }
    }
}

/// What a shell reports for a death by this signal.
pub(super) fn exit_code(signal: i32) -> u8 {
    (128 + signal) as u8
}

/// A bit for each signal that this process ignores, where the system says.
fn ignored() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
