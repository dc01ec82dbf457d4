//! What others may see of an open connection.

use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Instant;

use super::{Figure, Metrics, Traffic};

#[derive(Debug)]
pub(crate) struct ConnectionMetrics {
    pub id: u64,
    #[expect(dead_code)]
    pub peer: SocketAddr,
    /// The port of weir's that the client dialled.
    pub port: u16,
    #[expect(dead_code)]
    pub opened: Instant,
    /// Wakes the connection's task, to make it notice a reload or a shutdown.
    pub waker: Waker,
    /// Unset for a seed that is not known as a broker.
    pub broker: OnceLock<i32>,
    pub client_id: OnceLock<Box<str>>,
    pub software: OnceLock<Box<str>>,
    pub requests: Figure,
    pub traffic: Traffic,
    pub in_flight_requests: Figure,
    pub in_flight_bytes: Figure,
    /// One bit for each [`Pause`](super::Pause), on either socket.
    pub pauses: Figure,
}

/// Keeps a connection listed until it is dropped.
#[derive(Debug)]
pub(crate) struct Registration {
    connection: Arc<ConnectionMetrics>,
    metrics: Arc<Metrics>,
}

impl Metrics {
    pub fn register(self: &Arc<Self>, peer: SocketAddr, port: u16, waker: Waker) -> Registration {
        let connection = Arc::new(ConnectionMetrics {
            id: self.next_connection.fetch_add(1, Relaxed),
            peer,
            port,
            opened: Instant::now(),
            waker,
            broker: OnceLock::new(),
            client_id: OnceLock::new(),
            software: OnceLock::new(),
            requests: Figure::default(),
            traffic: Traffic::default(),
            in_flight_requests: Figure::default(),
            in_flight_bytes: Figure::default(),
            pauses: Figure::default(),
        });
        self.connections.insert(connection.id, connection.clone());
        Registration { connection, metrics: self.clone() }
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
        self.metrics.connections.remove(&self.connection.id);
    }
}
