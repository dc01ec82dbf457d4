//! How a broker's node id and port become the address that clients are given.

use crate::address::HostPort;

#[derive(Clone, Debug)]
pub(crate) struct Advertise {
    host: String,
    /// From the ports that weir binds to those that clients dial.
    shift: i32,
}

impl Advertise {
    /// The caller has checked that every shifted port is a port.
    pub fn new(host: String, shift: i32) -> Self {
        Self { host, shift }
    }

    pub fn address(&self, _node: i32, port: u16) -> HostPort {
        HostPort { host: self.host.clone(), port: (i32::from(port) + self.shift) as u16 }
    }
}
