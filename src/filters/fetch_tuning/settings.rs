use std::time::Duration;

use clap::{ArgAction, value_parser};

use crate::setting::Reloads;
use crate::units;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Fetch tuning")]
pub(crate) struct FetchSettings {
    /// How to speed consumers up: any of wait, order and sessions, or none
    #[arg(long, value_name = "LIST", default_value = "wait,order", action = ArgAction::Append, value_parser = features, add = Reloads)]
    fetch_tuning: Vec<Features>,

    /// How much of its max wait a fetch loses when it leaves out a partition with backlog
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = percent, add = Reloads)]
    pub fetch_wait_cut: u8,

    /// The least that a max wait is cut to
    #[arg(long, value_name = "DURATION", default_value = "5ms", value_parser = floor, add = Reloads)]
    pub fetch_wait_floor: Duration,

    /// How often the laggiest partition is served while each of the others is served once
    #[arg(long, value_name = "N", default_value = "8", value_parser = value_parser!(u16).range(1..), add = Reloads)]
    pub fetch_order_turns: u16,

    /// Open a fetch session for a client that asks one broker for this many partitions
    #[arg(long, value_name = "N", default_value = "100", value_parser = value_parser!(u32).range(1..), add = Reloads)]
    pub fetch_session_partitions: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Features {
    pub wait: bool,
    pub order: bool,
    pub sessions: bool,
}

impl FetchSettings {
    /// The flag repeats, so that a file can give it as an array.
    pub(super) fn features(&self) -> Features {
        self.fetch_tuning.iter().fold(Features::default(), |all, more| Features {
            wait: all.wait || more.wait,
            order: all.order || more.order,
            sessions: all.sessions || more.sessions,
        })
    }
}

fn features(list: &str) -> Result<Features, String> {
    let mut features = Features::default();
    for name in list.split(',').map(str::trim) {
        match name {
            "wait" => features.wait = true,
            "order" => features.order = true,
            "sessions" => features.sessions = true,
            "none" if !list.contains(',') => {}
            _ => return Err("list any of wait, order and sessions, or write none alone".into()),
        }
    }
    Ok(features)
}

fn percent(text: &str) -> Result<u8, String> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number
        .filter(|number| (1..=100).contains(number))
        .ok_or("use a whole number from 1 to 100".into())
}

fn floor(text: &str) -> Result<Duration, String> {
    let floor = Some(units::duration(text)?).filter(|floor| floor.as_millis() > 0);
    floor.ok_or("use at least 1ms, or a paused consumer would spin".into())
}

#[cfg(test)]
impl FetchSettings {
    pub fn from_flags(flags: &str) -> Result<Self, clap::Error> {
        use clap::{Args, Command, FromArgMatches};
        let command = Self::augment_args(Command::new("weir").no_binary_name(true));
        Self::from_arg_matches(&command.try_get_matches_from(flags.split_whitespace())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_are_opt_in() {
        let on = |flags| {
            let Features { wait, order, sessions } =
                FetchSettings::from_flags(flags).unwrap().features();
            [wait, order, sessions]
        };
        assert_eq!(on(""), [true, true, false]);
        assert_eq!(on("--fetch-tuning none"), [false; 3]);
        assert_eq!(on("--fetch-tuning sessions,wait"), [true, false, true]);
        assert_eq!(on("--fetch-tuning sessions --fetch-tuning order"), [false, true, true]);
    }

    #[test]
    fn senseless_values_are_refused_with_the_fix() {
        for (flags, fix) in [
            ("--fetch-tuning=fast", "wait, order and sessions"),
            ("--fetch-tuning=none,wait", "none alone"),
            ("--fetch-tuning=", "none alone"),
            ("--fetch-wait-cut=101", "1 to 100"),
            ("--fetch-wait-floor=900us", "at least 1ms"),
            ("--fetch-order-turns=0", "1.."),
            ("--fetch-session-partitions=0", "1.."),
        ] {
            let error = FetchSettings::from_flags(flags).unwrap_err().to_string();
            assert!(error.contains(fix), "{flags}: {error}");
        }
    }
}
