//! Binds ports and accepts clients.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::io::Errno;
use tokio::net::TcpListener;
use tokio::time::sleep;
use tracing::warn;

use super::Server;
use crate::metrics::CloseReason;
use crate::net::tcp;
use crate::session::Close;

const BACKLOG: u32 = 4096;
/// When not even a refusal works, asking again at once would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Ports that were bound before the settings could name them.
#[derive(Debug, Default)]
pub(crate) struct Reserved(HashMap<SocketAddr, TcpListener>);

impl Reserved {
    /// Returns the address as bound, in which the system has replaced a port of 0.
    pub fn add(&mut self, address: SocketAddr) -> Result<SocketAddr> {
        let bound = listen(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.context("cannot listen on a free port")?;
        self.0.insert(address, listener);
        Ok(address)
    }

    pub(super) fn bind(&mut self, address: SocketAddr, flag: &str) -> Result<TcpListener> {
        self.take_or_listen(address).map_err(|error| explain(&error, address, flag))
    }

    fn take_or_listen(&mut self, address: SocketAddr) -> io::Result<TcpListener> {
        self.0.remove(&address).map_or_else(|| listen(address), Ok)
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = tcp::socket_for(address)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn explain(error: &io::Error, address: SocketAddr, flag: &str) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use: stop what listens there, or change {flag}")
        }
        _ => anyhow!("cannot listen on {address}: {error}: change {flag}"),
    }
}

impl Server {
    /// Leaves out the ports in use that the user has not asked for by name.
    pub(super) fn bind_broker_ports(
        &self,
        reserved: &mut Reserved,
    ) -> Result<Vec<(u16, TcpListener)>> {
        let (mut listeners, mut in_use) = (Vec::new(), Vec::new());
        for &port in &self.broker_ports {
            let mut address = self.listen;
            address.set_port(port);
            match reserved.take_or_listen(address) {
                Ok(listener) => listeners.push((port, listener)),
                Err(error)
                    if error.kind() == io::ErrorKind::AddrInUse
                        && self.shared.cluster.do_without_port(port) =>
                {
                    in_use.push(port.to_string());
                }
                Err(error) => return Err(explain(&error, address, "--broker-ports")),
            }
        }
        if !in_use.is_empty() {
            ensure!(!listeners.is_empty(), "every broker port is in use: set --broker-ports");
            warn!(
                "weir does without the broker ports that are in use ({}): free them, or set \
                 --broker-ports, so that restarts and other copies agree on each broker's port",
                in_use.join(", ")
            );
        }
        Ok(listeners)
    }

    pub(super) async fn accept_clients(self: Arc<Self>, listener: TcpListener, port: u16) {
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => match self.take_slot(port).await {
                    Some(slot) => {
                        self.shared.metrics.accepted.add(1);
                        self.clients.spawn(self.clone().serve(socket, peer, port, slot));
                    }
                    None => {
                        let limit = self.max_connections;
                        self.refuse(peer, format!("{limit} are open: raise --max-connections"));
                    }
                },
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => self.survive(&error, &listener).await,
            }
        }
    }

    async fn survive(&self, error: &io::Error, listener: &TcpListener) {
        if matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE)) {
            let turn_away = poll_fn(|cx| {
                let accept = || listener.poll_accept(cx).map_ok(|(_socket, peer)| peer);
                Poll::Ready(self.spare_descriptor.lend(accept))
            });
            match turn_away.await {
                Poll::Ready(Ok(peer)) => {
                    return self.refuse(peer, "file descriptors ran out: raise ulimit -n".into());
                }
                Poll::Pending => return,
                Poll::Ready(Err(_)) => {}
            }
        }
        sleep(ACCEPT_RETRY).await;
    }

    fn refuse(&self, peer: SocketAddr, why: String) {
        let cause = format!("weir can take no more connections, as {why}");
        self.shared.metrics.accepted.add(1);
        self.report_close(&Close::new(CloseReason::TooManyConnections, cause), peer, None);
    }
}
