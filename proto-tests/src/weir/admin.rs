//! A client for weir's admin port.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::wait::PATIENCE;

/// The status code and body of a GET.
pub fn get(admin: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(admin)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {admin}\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let parsed = response
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned())));
    parsed.ok_or_else(|| io::Error::other(format!("not an HTTP response: {response:?}")))
}

/// One scrape of `/metrics`.
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of the series called `name` that carry all of `labels`.
    ///
    /// A series that has not appeared yet counts as zero. An undeclared name panics, so that a
    /// misspelt one cannot pass for zero.
    #[track_caller]
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let family = name.strip_suffix("_total").unwrap_or(name);
        let declared = |name| self.0.contains(&format!("# TYPE {name} "));
        assert!(declared(family) || declared(name), "no metric {name} in:\n{}", self.0);
        self.0
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(series, _)| series.is_empty() || series.starts_with('{'))
            .filter(|(series, _)| {
                labels.iter().all(|(k, v)| series.contains(&format!("{k}={v:?}")))
            })
            .fold(0.0, |sum, (_, value)| sum + value.parse::<f64>().expect("a sample is a number"))
    }
}
