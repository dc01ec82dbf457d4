//! Binds ports and accepts clients.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::io::Errno;
use tokio::net::TcpListener;
use tokio::time::sleep;

use super::Server;
use crate::metrics::CloseReason;
use crate::net::tcp;
use crate::session::Close;

const BACKLOG: u32 = 4096;
/// When not even a refusal works, asking again at once would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

pub(super) fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = tcp::socket_for(address)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use: stop what listens there, or change {flag}")
        }
        _ => anyhow!("cannot listen on {address}: {error}: change {flag}"),
    })
}

impl Server {
    pub(super) async fn accept_clients(self: Arc<Self>, listener: TcpListener, port: u16) {
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => match self.slots.clone().try_acquire_owned() {
                    Ok(slot) => {
                        self.shared.metrics.accepted.add(1);
                        self.clients.spawn(self.clone().serve(socket, peer, port, slot));
                    }
                    Err(_) => {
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
