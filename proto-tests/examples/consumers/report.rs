//! Figures as Markdown tables.

/// One figure of each round.
#[derive(Clone)]
pub struct Series(pub Vec<f64>);

impl Series {
    /// Ratios are taken within a round, so that the machine's drift between rounds cancels.
    pub fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(this, other)| this / other).collect())
    }

    pub fn cell(&self) -> String {
        let mut values = self.0.clone();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = number(values[last / 2].midpoint(values[last.div_ceil(2)]));
        match (number(values[0]), number(values[last])) {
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
