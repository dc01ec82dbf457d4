//! Writes Prometheus's text format.

use std::fmt::{Display, Write};

use crate::metrics::{ByApi, Histogram};

/// Samples belong to the family that was begun last. Writing to a `String` cannot fail.
#[derive(Default)]
pub(crate) struct Page {
    pub(super) text: String,
    family: &'static str,
}

impl Page {
    pub fn counter(&mut self, name: &'static str, help: &str) {
        self.begin(name, "counter", help);
    }

    pub fn gauge(&mut self, name: &'static str, help: &str) {
        self.begin(name, "gauge", help);
    }

    pub(super) fn begin(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.line("", labels, value);
    }

    pub fn by_api(&mut self, counters: &ByApi) {
        counters.counts().for_each(|(api, count)| self.sample(&[("api", api)], count));
    }

    pub(super) fn buckets(&mut self, labels: &[(&str, &str)], histogram: &Histogram) {
        let mut total = 0;
        for (bound, count) in histogram.cumulative() {
            let bound = bound.map_or("+Inf".to_owned(), |bound| bound.as_secs_f64().to_string());
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), count);
            total = count;
        }
        self.line("_sum", labels, histogram.sum().as_secs_f64());
        self.line("_count", labels, total);
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        self.text.extend([self.family, suffix]);
        for (index, (name, value)) in labels.iter().enumerate() {
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let _ = write!(self.text, "{}{name}=\"{value}\"", if index == 0 { '{' } else { ',' });
        }
        let _ = writeln!(self.text, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }
}
