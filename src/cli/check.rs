//! `weir check`: would `weir run` work with these settings, and if not, what must change?

use std::io::{IsTerminal, stdout};
use std::sync::Arc;

use anyhow::anyhow;
use clap::ArgMatches;
use tracing::level_filters::LevelFilter;
use tracing::warn;

use super::text::{Line, Tone, fill, lay_out, word};
use super::{Failure, log, print, run};
use crate::config::{Inputs, LogSettings};
use crate::net::tls::timestamp;
use crate::server::{BrokerCheck, ClusterCheck, Server, Stage, Verdict};

pub(super) fn run(flags: &ArgMatches, is_offline: bool) -> Result<(), Failure> {
    let loaded = Inputs::new(flags).load().map_err(Failure::Settings)?;
    let settings = &loaded.settings;
    // The report says all that the ordinary lines would.
    let log_level = match settings.log.log_level {
        LevelFilter::INFO => LevelFilter::WARN,
        chosen => chosen,
    };
    let _flush_on_exit = log::start(&LogSettings { log_level, ..settings.log });
    loaded.warnings().iter().for_each(|warning| warn!("{warning}"));

    run::block_on(Some(1), async {
        let server = Arc::new(Server::new(settings).map_err(Failure::Settings)?);
        let mut opening = "The settings are valid.\n".to_owned();
        for (setting, at) in server.certificate_expiries() {
            opening += &format!("--{setting} expires at {}.\n", timestamp(at));
        }
        print(&opening).map_err(Failure::Other)?;
        if is_offline {
            return Ok(());
        }
        let check = server.check().await;
        print(&report(&check)).map_err(Failure::Other)?;
        check.first_failure().map_or(Ok(()), |failure| Err(Failure::Other(anyhow!("{failure}"))))
    })
}

fn report(check: &ClusterCheck) -> String {
    let or_dash = |text: Option<String>| Tone::Plain.of(text.as_deref().unwrap_or("-"));
    let mut columns = vec![
        word("BROKER", 0, |row: &BrokerCheck| {
            Tone::Plain.of(row.id.map_or("seed".to_owned(), |id| id.to_string()))
        }),
        word("ADDRESS", 0, |row: &BrokerCheck| Tone::Plain.of(row.address.to_string())),
        word("CLIENTS DIAL", 0, |row: &BrokerCheck| {
            or_dash(row.advertised.as_ref().map(ToString::to_string))
        }),
    ];
    columns.extend(Stage::ALL.map(|stage| {
        word(stage.title(), 0, move |row: &BrokerCheck| match row.verdict(stage) {
            Verdict::Passed => Tone::Good.of("ok"),
            Verdict::Failed => Tone::Bad.of("FAILED"),
            Verdict::Unused => Tone::Faint.of("none"),
            Verdict::NotTried => Tone::Faint.of("-"),
        })
    }));

    let mut lines = vec![Line::default()];
    lines.extend(lay_out(fill(&columns, &check.brokers)));
    lines.push(Line::default());
    let notes = [
        check.cluster_id.as_ref().map(|id| format!("The cluster id is {id}.")),
        check.needs_client_login.then(|| {
            "The brokers want a login, which clients must give, so only the seeds were tried. \
             With --upstream-sasl, weir logs in itself."
                .to_owned()
        }),
        check.first_failure().is_none().then(|| "Every check passed.".to_owned()),
    ];
    lines.extend(notes.into_iter().flatten().map(|note| Line(vec![Tone::Plain.of(note)])));

    let has_colour = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    lines.into_iter().map(|line| line.render(usize::MAX, has_colour) + "\n").collect()
}
