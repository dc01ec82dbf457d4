//! The open connections, as the admin port, the server and the filters see them.

mod connection;
mod departures;
mod principal;

use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use dashmap::DashMap;

pub(crate) use connection::{ConnectionMetrics, Stake};
use departures::Departures;
pub(crate) use principal::{ANONYMOUS, Principal, Proof};

#[derive(Debug, Default)]
pub(crate) struct Registry {
    /// By id.
    pub connections: DashMap<u64, Arc<ConnectionMetrics>>,
    pub departures: Departures,
    last_id: AtomicU64,
}

/// Keeps a connection listed until it is dropped.
#[derive(Debug)]
pub(crate) struct Registration {
    connection: Arc<ConnectionMetrics>,
    registry: Arc<Registry>,
}

impl Registry {
    pub fn register(self: &Arc<Self>, peer: SocketAddr, port: u16, waker: Waker) -> Registration {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let connection = Arc::new(ConnectionMetrics::new(id, peer, port, waker));
        connection.set_stake(Stake::Retry);
        self.connections.insert(connection.id, connection.clone());
        Registration { connection, registry: self.clone() }
    }
}

impl Deref for Registration {
    type Target = Arc<ConnectionMetrics>;

    fn deref(&self) -> &Self::Target {
        &self.connection
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.departures.note(&self.connection);
        self.registry.connections.remove(&self.connection.id);
    }
}
