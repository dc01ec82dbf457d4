//! A run's figures, and a case's table of them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use proto_tests::report::{self, Series, number};
use proto_tests::wire::samples::MIB;

use crate::budget::INTERVAL;
use crate::cases::{Case, Target};
use crate::load::Exchange;
use crate::run::{Outcome, Route};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    PoliteP50,
    PoliteP99,
    Floods,
    FirstFlood,
    SecondFlood,
    Unevenness,
    Slowest,
    Budget,
    Settling,
}

pub type Figures = BTreeMap<Figure, f64>;

impl Figure {
    fn name(self) -> &'static str {
        match self {
            Self::PoliteP50 => "Polite p50, ms",
            Self::PoliteP99 => "Polite p99, ms",
            Self::Floods => "Flood, MiB/s",
            Self::FirstFlood => "First flood, MiB/s",
            Self::SecondFlood => "Second flood, MiB/s",
            Self::Unevenness => "Larger share ÷ smaller",
            Self::Slowest => "Slowest request, ms",
            Self::Budget => "Budget, MiB",
            Self::Settling => "Until within twice that, s",
        }
    }
}

pub fn of(case: &Case, outcome: &Outcome) -> Result<Figures> {
    let (mut figures, mut rates) = (Figures::new(), Vec::new());
    for (client, exchanges) in case.clients.iter().zip(&outcome.exchanges) {
        if client.load.is_polite() {
            let latencies = latencies(exchanges, &outcome.measured);
            ensure!(!latencies.0.is_empty(), "the polite client sent nothing: raise --seconds");
            figures.insert(Figure::PoliteP50, latencies.median());
            figures.insert(Figure::PoliteP99, latencies.quantile(0.99));
        } else {
            rates.push(rate(exchanges, &outcome.measured));
        }
    }
    figures.insert(Figure::Floods, rates.iter().sum());
    if let [first, second] = rates[..] {
        figures.extend([(Figure::FirstFlood, first), (Figure::SecondFlood, second)]);
        figures.insert(Figure::Unevenness, first.max(second) / first.min(second));
    }

    // A client times out in the warm-up too, so this counts the whole run.
    let all = outcome.exchanges.iter().flatten().map(Exchange::latency);
    figures.insert(Figure::Slowest, milliseconds(all.max().unwrap_or_default()));

    let measured = outcome.budget.iter().filter(|reading| outcome.measured.contains(&reading.at));
    let sizes = Series(measured.map(|reading| reading.bytes).collect());
    if !sizes.0.is_empty() {
        let usual = sizes.median();
        figures.insert(Figure::Budget, usual / MIB as f64);
        let settled = outcome.budget.iter().find(|reading| reading.bytes <= 2.0 * usual);
        let settling = settled.map(|reading| (reading.at - outcome.started).as_secs_f64());
        figures.extend(settling.map(|seconds| (Figure::Settling, seconds)));
    }
    Ok(figures)
}

/// Milliseconds, of the requests that were in flight at some time in `period`.
fn latencies(exchanges: &[Exchange], period: &Range<Instant>) -> Series {
    let within =
        exchanges.iter().filter(|one| one.answered >= period.start && one.sent < period.end);
    Series(within.map(|one| milliseconds(one.latency())).collect())
}

/// MiB a second.
fn rate(exchanges: &[Exchange], period: &Range<Instant>) -> f64 {
    let within = exchanges.iter().filter(|one| period.contains(&one.answered));
    let bytes: usize = within.map(|one| one.bytes).sum();
    bytes as f64 / MIB as f64 / (period.end - period.start).as_secs_f64()
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

pub fn print(case: &Case, baseline: &[Figures], weir: &[Figures]) {
    let columns = ["Figure", case.baseline.name(), Route::Weir.name(), "Ratio", "Target"];
    report::head(&format!("{}, {} rounds", case.name, weir.len()), &columns);
    for figure in weir[0].keys() {
        let series = |rounds: &[Figures]| {
            rounds.iter().map(|round| round.get(figure).copied()).collect::<Option<_>>().map(Series)
        };
        let (baseline, weir) = (series(baseline), series(weir));
        let ratio = weir.as_ref().zip(baseline.as_ref()).filter(|_| *figure < Figure::Budget);
        let ratio = ratio.map(|(weir, baseline)| weir.over(baseline));
        let target = case.targets.iter().find(|(of, _)| of == figure);
        let verdict = target.zip(weir.as_ref().zip(ratio.as_ref()));
        let cell = |series: &Option<Series>| series.as_ref().map(Series::cell).unwrap_or_default();
        report::row(&[
            figure.name().to_owned(),
            cell(&baseline),
            cell(&weir),
            cell(&ratio),
            verdict
                .map(|((_, target), (weir, ratio))| judge(*target, weir, ratio))
                .unwrap_or_default(),
        ]);
    }
}

fn judge(target: Target, weir: &Series, ratio: &Series) -> String {
    let (text, is_met) = match target {
        Target::RatioAtMost(most) => (format!("ratio ≤ {most}"), ratio.median() <= most),
        Target::RatioAtLeast(least) => (format!("ratio ≥ {least}"), ratio.median() >= least),
        Target::AtMost(most) => (format!("≤ {most}"), weir.median() <= most),
    };
    format!("{text}, {}", if is_met { "met" } else { "missed" })
}

pub fn trace(case: &Case, route: Route, outcome: &Outcome) {
    let line = |name: &str, values: Vec<f64>| {
        let cells = values.into_iter().map(|value| format!("{:>6}", number(value)));
        eprintln!("{name:>16}{}", cells.collect::<String>());
    };
    let starts = (0..).map(|step| outcome.started + INTERVAL * step);
    let starts = starts.take_while(|&start| start < outcome.measured.end);
    let steps = starts.map(|start| start..start + INTERVAL);

    eprintln!("{}, {}, every {INTERVAL:?}", case.name, route.name());
    for (client, exchanges) in case.clients.iter().zip(&outcome.exchanges) {
        if client.load.is_polite() {
            let worst = |step| latencies(exchanges, &step).0.into_iter().fold(0.0, f64::max);
            line("polite worst ms", steps.clone().map(worst).collect());
        } else {
            line("flood MiB/s", steps.clone().map(|step| rate(exchanges, &step)).collect());
        }
    }
    if route == Route::Weir {
        line("budget MiB", outcome.budget.iter().map(|one| one.bytes / MIB as f64).collect());
        line("queue ms", outcome.budget.iter().map(|one| one.queue_delay_seconds * 1e3).collect());
    }
}
