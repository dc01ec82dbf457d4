//! Edits to replies: weir's addresses for the brokers', and no versions that it cannot parse.
//!
//! A reply is read to its last address before anything is learnt from it, and every byte that
//! is not an address is copied, so null arrays, unknown tags and stray bytes all survive.

mod head;
mod tail;
mod versions;

use std::ops::Range;

pub(crate) use head::{has_addresses_in_head, head};
pub(crate) use tail::{Length, tail};
pub(crate) use versions::api_versions;

use super::{Cluster, ClusterError, Listing, Node};
use crate::address::HostPort;
use crate::printable::printable;
use crate::wire::{Malformed, ReadError, Reader, Writer};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RewriteError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

impl From<Malformed> for RewriteError {
    fn from(why: Malformed) -> Self {
        Self::Read(why.into())
    }
}

/// New bytes for the start of a frame, its length included. The default changes nothing.
#[derive(Debug, Default)]
pub(crate) struct Edit {
    pub replaces: usize,
    pub bytes: Vec<u8>,
}

/// The broker addresses found in a reply, and where each stands.
#[derive(Default)]
struct Addresses {
    nodes: Vec<Node>,
    spans: Vec<Range<usize>>,
}

impl Addresses {
    /// Reads a node id, a host and a port, which every reply has in that order.
    fn read(&mut self, reader: &mut Reader<'_>) -> Result<(), ReadError> {
        let id = reader.i32()?;
        let start = reader.position();
        let (host, port) = (reader.string()?, reader.i32()?);
        // Kafka writes "no node" with port -1.
        if port >= 0 || !host.is_empty() {
            let port = u16::try_from(port).map_err(|_| Malformed("a broker's port is no port"))?;
            self.nodes.push(Node {
                id,
                address: HostPort { host: host_name(host), port },
                rack: None,
            });
            self.spans.push(start..reader.position());
        }
        Ok(())
    }

    /// Reads the rack that follows an address.
    fn read_rack(&mut self, reader: &mut Reader<'_>) -> Result<(), ReadError> {
        let is_of_last = self.spans.last().is_some_and(|span| span.end == reader.position());
        let rack = reader.string()?;
        if let Some(node) = self.nodes.last_mut().filter(|_| is_of_last) {
            node.rack = Some(printable(rack));
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Learns the addresses, and copies `bytes` from `start` on with weir's in their place.
    fn replace(
        &self,
        bytes: &[u8],
        mut start: usize,
        into: &mut Writer,
        cluster: &Cluster,
        listing: Listing,
    ) {
        for (span, address) in self.spans.iter().zip(cluster.learn(&self.nodes, listing)) {
            into.raw(bytes.get(start..span.start).unwrap_or_default());
            into.string(address.host.as_bytes()).i32(address.port.into());
            start = span.end;
        }
        into.raw(bytes.get(start..).unwrap_or_default());
    }
}

/// One broker with a senseless host should fail alone, when it is dialled.
fn host_name(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).map(|text| text.trim_matches(['[', ']']));
    match text {
        Ok(host) if crate::address::is_host(host) => host.to_owned(),
        _ => printable(bytes).into(),
    }
}
