//! A benchmark's rounds, and their figures as Markdown tables.

use anyhow::Result;

/// Runs each case once a round, in a shuffled order. Returns each case's results, round by round.
pub fn rounds<T, R>(
    count: u32,
    cases: &[T],
    mut run: impl FnMut(&T) -> Result<R>,
) -> Result<Vec<Vec<R>>> {
    let mut results: Vec<_> = cases.iter().map(|_| Vec::new()).collect();
    let mut order: Vec<_> = (0..cases.len()).collect();
    for _ in 0..count {
        fastrand::shuffle(&mut order);
        for &case in &order {
            results[case].push(run(&cases[case])?);
        }
    }
    Ok(results)
}

/// One figure of each round.
#[derive(Clone)]
pub struct Series(pub Vec<f64>);

impl Series {
    /// Ratios are taken within a round, so that the machine's drift between rounds cancels.
    pub fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(this, other)| this / other).collect())
    }

    /// The value that `part` of the others are below, interpolated between its two neighbours.
    pub fn quantile(&self, part: f64) -> f64 {
        let mut values = self.0.clone();
        values.sort_by(f64::total_cmp);
        let place = part * (values.len() - 1) as f64;
        let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
        below + (above - below) * place.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn cell(&self) -> String {
        let median = number(self.median());
        match (number(self.quantile(0.0)), number(self.quantile(1.0))) {
            (least, most) if least == most => median,
            (least, most) => format!("{median} ({least}–{most})"),
        }
    }
}

/// Three significant digits, or the whole number.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).max(0.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}

pub fn head(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// A row for each figure: direct, through weir, and their ratio.
pub fn beside<const N: usize>(title: &str, names: [&str; N], routes: &[[Series; N]]) {
    head(title, &["Figure", "Direct", "weir", "weir ÷ direct"]);
    for ((name, direct), weir) in names.iter().zip(&routes[0]).zip(&routes[1]) {
        row(&[name.to_string(), direct.cell(), weir.cell(), weir.over(direct).cell()]);
    }
}
