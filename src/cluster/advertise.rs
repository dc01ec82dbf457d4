//! How a broker's node id becomes the address that clients are given, and back.

use std::str::FromStr;

use crate::address::{HostMaybePort, HostPort};

const ID: &str = "{id}";
/// Nothing can listen here, so clients take a broker with this port for one that is down.
pub(super) const NO_PORT: u16 = 0;

#[derive(Clone, Debug)]
pub(crate) enum Advertise {
    /// One host, with a port for each broker.
    Ports {
        host: String,
        /// From the ports that weir binds to those that clients dial.
        shift: i32,
    },
    /// One port, with a host for each broker, which clients name in their TLS handshake.
    Names { pattern: HostPattern, port: u16 },
}

/// What a client's connection says about the broker that it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entrance {
    Port(u16),
    Node(i32),
}

impl Advertise {
    /// The caller has checked that every shifted port is a port.
    pub fn new(host: String, shift: i32) -> Self {
        Self::Ports { host, shift }
    }

    pub fn is_by_name(&self) -> bool {
        matches!(self, Self::Names { .. })
    }

    /// A broker that needs a port of its own, and has none, is given [`NO_PORT`].
    pub fn address(&self, node: i32, own_port: Option<u16>) -> HostPort {
        match self {
            Self::Ports { host, shift } => {
                let port = own_port.map_or(NO_PORT, |port| (i32::from(port) + shift) as u16);
                HostPort { host: host.clone(), port }
            }
            Self::Names { pattern: HostPattern { before, after, .. }, port } => {
                HostPort { host: format!("{before}{node}{after}"), port: *port }
            }
        }
    }

    pub fn entrance(&self, port: u16, server_name: Option<&str>) -> Entrance {
        let node = match (self, server_name) {
            (Self::Names { pattern, .. }, Some(name)) => pattern.node_in(name),
            _ => None,
        };
        node.map_or(Entrance::Port(port), Entrance::Node)
    }
}

/// `broker-{id}.example.com[:PORT]`.
#[derive(Clone, Debug)]
pub(crate) struct HostPattern {
    before: String,
    after: String,
    pub port: Option<u16>,
}

impl HostPattern {
    fn node_in(&self, name: &str) -> Option<i32> {
        let name = name.to_ascii_lowercase();
        let digits =
            name.trim_end_matches('.').strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        digits.parse().ok().filter(|node: &i32| *node >= 0 && node.to_string() == digits)
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form =
            || format!("write a host name with one {ID} in it, such as broker-{ID}.example.com");
        let text = text.trim().to_ascii_lowercase();
        let (before, _) = text.split_once(ID).ok_or_else(form)?;
        let HostMaybePort { host, port } = text.replacen(ID, "0", 1).parse().map_err(|_| form())?;
        let after = host.get(before.len() + 1..).ok_or_else(form)?.trim_end_matches('.');
        // Clients send no name for an IP address, and Java sends none that lacks a dot.
        if !host.trim_end_matches('.').contains('.') || host.parse::<std::net::IpAddr>().is_ok() {
            return Err(form());
        }
        Ok(Self { before: before.to_owned(), after: after.to_owned(), port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_that_a_broker_is_given_leads_to_it() {
        let names = Advertise::Names { pattern: "B-{ID}.Example.com.".parse().unwrap(), port: 443 };
        assert_eq!(names.address(1003, None).to_string(), "b-1003.example.com:443");
        for name in ["b-1003.example.com", "B-1003.EXAMPLE.COM."] {
            assert_eq!(names.entrance(1, Some(name)), Entrance::Node(1003));
        }
        for label in ["kafka", "b-", "b-01", "b--1", "b-1.x", "xb-1", "b-99999999999"] {
            assert_eq!(names.entrance(1, Some(&format!("{label}.example.com"))), Entrance::Port(1));
        }
    }

    #[test]
    fn a_pattern_must_give_names_that_clients_send() {
        assert_eq!("{id}.a:9".parse::<HostPattern>().unwrap().port, Some(9));
        for wrong in
            ["a.b", "b{id}", "10.0.0.{id}", "{id}.{id}.a", "a.b:1{id}", "{id}.a:0", "[::{id}]"]
        {
            assert!(wrong.parse::<HostPattern>().is_err(), "{wrong}");
        }
    }
}
