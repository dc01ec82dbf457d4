//! Host and port pairs, as people type them and as brokers announce them.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

const KAFKA_PORT: u16 = 9092;
const LONGEST_HOST_NAME: usize = 253;

/// A name or an IP address, never in brackets, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostPort {
    pub host: String,
    pub port: u16,
}

impl HostPort {
    /// Whether it names this machine, going by its spelling alone.
    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl FromStr for HostPort {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let HostMaybePort { host, port } = text.parse()?;
        Ok(Self { host, port: port.unwrap_or(KAFKA_PORT) })
    }
}

/// `HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostMaybePort {
    pub host: String,
    pub port: Option<u16>,
}

impl FromStr for HostMaybePort {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (host, port) = if let Some(bracketed) = text.strip_prefix('[') {
            match bracketed.split_once(']') {
                Some((host, "")) => (host, None),
                Some((host, rest)) if rest.starts_with(':') => (host, rest.strip_prefix(':')),
                _ => return Err(format!("`{text}` is not an address: write [IPV6]:PORT")),
            }
        } else if text.parse::<Ipv6Addr>().is_ok() {
            (text, None)
        } else {
            text.rsplit_once(':').map_or((text, None), |(host, port)| (host, Some(port)))
        };
        if !is_host(host) {
            return Err(format!("`{text}` has no valid host: write HOST:PORT or [IPV6]:PORT"));
        }
        Ok(Self { host: host.to_owned(), port: port.map(parse_port).transpose()? })
    }
}

pub(crate) fn parse_port(text: &str) -> Result<u16, String> {
    let port = text.trim().parse().ok().filter(|&port| port != 0);
    port.ok_or_else(|| format!("`{text}` is not a port: use a number from 1 to 65535"))
}

/// Whether `host` could be a DNS name or an IP address. Such text is also safe to log.
pub(crate) fn is_host(host: &str) -> bool {
    let is_name = |name: &str| {
        (1..=LONGEST_HOST_NAME).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    };
    match host.split_once('%') {
        Some((ip, zone)) => ip.parse::<Ipv6Addr>().is_ok() && is_name(zone),
        None => is_name(host) || host.parse::<IpAddr>().is_ok(),
    }
}

/// The value of a `bootstrap.servers` setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Seeds(pub Vec<HostPort>);

impl FromStr for Seeds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let list = text.trim();
        let list = list
            .strip_prefix("bootstrap.servers")
            .map_or(list, |value| value.trim_start().strip_prefix(['=', ':']).unwrap_or(list));
        let seeds = list
            .split(|c: char| c.is_whitespace() || ",;\"'".contains(c))
            .filter(|entry| !entry.is_empty())
            // Like Kafka's own clients, weir takes no meaning from a listener name.
            .map(|entry| entry.split_once("://").map_or(entry, |(_, address)| address))
            .map(|entry| entry.trim_end_matches('/').parse())
            .collect::<Result<Vec<HostPort>, String>>()?;
        if let Some(stray) = seeds.iter().find(|seed| seed.host.parse::<u16>().is_ok()) {
            return Err(format!("`{}` is a port without a host: write HOST:PORT", stray.host));
        }
        if seeds.is_empty() {
            return Err("the list is empty: write HOST:PORT,HOST:PORT".to_owned());
        }
        Ok(Self(seeds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeds(text: &str) -> Result<String, String> {
        let Seeds(seeds) = text.parse()?;
        Ok(seeds.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn seeds_are_read_as_people_paste_them() {
        for (pasted, meant) in [
            ("a:1,b:2", "a:1 b:2"),
            (" a:1 ,\n b:2, ", "a:1 b:2"),
            ("PLAINTEXT://a:1,SASL_SSL://b:2/", "a:1 b:2"),
            ("kafka_1", "kafka_1:9092"),
            ("[::1]:1,[::2],::3", "[::1]:1 [::2]:9092 [::3]:9092"),
            ("bootstrap.servers = \"a:1\"", "a:1"),
        ] {
            assert_eq!(seeds(pasted).as_deref(), Ok(meant));
        }
    }

    #[test]
    fn a_wrong_seed_is_named() {
        for (pasted, complaint) in [
            ("a:1,b:nine", "`nine` is not a port"),
            ("a:70000", "`70000` is not a port"),
            (":9092", "no valid host"),
            ("a 9092", "a port without a host"),
            ("[::1", "write [IPV6]:PORT"),
            (" , ", "empty"),
        ] {
            let error = seeds(pasted).unwrap_err();
            assert!(error.contains(complaint), "{pasted}: {error}");
        }
    }
}
