//! The results as Markdown tables.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;

use crate::measure::Figures;
use crate::peer::Peer;

pub struct Results {
    /// Each peer's figures, round by round.
    rounds: BTreeMap<Peer, Vec<Figures>>,
}

impl Results {
    /// Runs every peer once a round, in a shuffled order.
    pub fn collect(
        mut peers: Vec<Peer>,
        round_count: u32,
        mut run: impl FnMut(Peer) -> Result<Figures>,
    ) -> Result<Self> {
        let mut rounds = BTreeMap::<_, Vec<_>>::new();
        for _ in 0..round_count {
            fastrand::shuffle(&mut peers);
            for &peer in &peers {
                rounds.entry(peer).or_default().push(run(peer)?);
            }
        }
        Ok(Self { rounds })
    }

    fn names(&self) -> Vec<&'static str> {
        let figures = self.rounds.values().flatten().next();
        figures.into_iter().flatten().map(|&(name, _)| name).collect()
    }

    fn series(&self, peer: Peer, figure: usize) -> Option<Vec<f64>> {
        self.rounds.get(&peer)?.iter().map(|figures| figures[figure].1).collect()
    }

    fn spread(&self, peer: Peer, figure: usize) -> Option<Spread> {
        self.series(peer, figure).map(Spread::of)
    }

    /// Ratios are taken within a round, so that the machine's drift between rounds cancels.
    fn weir_over(&self, other: Peer, figure: usize) -> Option<Spread> {
        let pairs = self.series(Peer::Weir, figure)?.into_iter().zip(self.series(other, figure)?);
        Some(Spread::of(pairs.map(|(weir, other)| weir / other).collect()))
    }

    fn best_haproxy(&self) -> Option<(Peer, f64)> {
        let settings = self.rounds.keys().filter(|peer| peer.is_haproxy());
        let medians = settings.filter_map(|&peer| Some((peer, self.spread(peer, 0)?.median)));
        medians.min_by(|(_, a), (_, b)| a.total_cmp(b))
    }

    /// A row for [`print_summary`], if both weir and HAProxy ran.
    pub fn summary(&self, title: &str, target: f64) -> Option<Vec<String>> {
        let (best, best_median) = self.best_haproxy()?;
        let ratio = self.weir_over(best, 0)?;
        Some(vec![
            title.to_owned(),
            self.names()[0].to_owned(),
            number(self.spread(Peer::Weir, 0)?.median),
            format!("{} ({best})", number(best_median)),
            ratio.to_string(),
            cell(self.weir_over(Peer::Control, 0)),
            format!("≤ {target:.2}, {}", if ratio.median <= target { "met" } else { "missed" }),
        ])
    }

    /// Prints every figure, and after each of the first `compared` its ratio.
    pub fn print(&self, title: &str, name: &str, compared: usize) {
        println!("\n### {title} (`{name}`)\n");
        let mut head = vec!["Peer"];
        let mut rows: Vec<_> = self.rounds.keys().map(|peer| vec![peer.to_string()]).collect();
        for (figure, name) in self.names().into_iter().enumerate() {
            let has_ratio = figure < compared && self.rounds.contains_key(&Peer::Weir);
            head.push(name);
            head.extend(has_ratio.then_some("weir ÷ this"));
            for (&peer, row) in self.rounds.keys().zip(&mut rows) {
                let ratio = self.weir_over(peer, figure).filter(|_| peer != Peer::Weir);
                row.push(cell(self.spread(peer, figure)));
                row.extend(has_ratio.then(|| cell(ratio)));
            }
        }
        print_table(&head, rows);
    }
}

pub fn print_summary(rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        println!("\n### weir against the best HAProxy\n");
        let head =
            ["Workload", "Figure", "weir", "HAProxy", "weir ÷ HAProxy", "weir ÷ weir", "Target"];
        print_table(&head, rows);
    }
}

fn print_table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!("| {} |\n|{}", head.join(" | "), "---|".repeat(head.len()));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
}

struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { least: values[0], median, most: values[last] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}–{})", number(self.median), number(self.least), number(self.most))
    }
}

fn cell(spread: Option<Spread>) -> String {
    spread.map_or_else(|| "–".to_owned(), |spread| spread.to_string())
}

fn number(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
