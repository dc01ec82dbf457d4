//! One client's task, from its accepted socket to its close.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;

use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tracing::{Instrument, debug_span};

use super::Server;
use crate::metrics::CloseReason;
use crate::net::tcp;
use crate::relay::{Relay, close_gently};
use crate::session::{Close, Session};

impl Server {
    /// Opening and closing are boxed, so that the task is no larger than an idle relay needs.
    pub(super) async fn serve(
        self: Arc<Self>,
        socket: TcpStream,
        peer: SocketAddr,
        port: u16,
        _slot: OwnedSemaphorePermit,
    ) {
        let mut open = match Box::pin(self.open(socket, peer, port)).await {
            Ok(open) => open,
            Err(close) => return self.report_close(&close, peer, None),
        };
        let (relay, session) = &mut *open;
        let (id, broker) = (session.seen().id, session.broker().id);
        // At the debug level, so that an idle connection does not pay for it by default.
        let span = debug_span!("connection", id, %peer, broker);
        let close = relay.run(session, &self.dialer).instrument(span.clone()).await;
        span.in_scope(|| self.report_close(&close, peer, Some(session.seen())));
        Box::pin(async move {
            let (relay, mut session) = *open;
            let (farewell, (client, broker)) = (session.farewell(&close), relay.into_sockets());
            drop(session);
            tokio::join!(close_gently(client, &[]), close_gently(broker, &farewell));
        })
        .await;
    }

    async fn open(
        &self,
        socket: TcpStream,
        peer: SocketAddr,
        port: u16,
    ) -> Result<Box<(Relay, Session)>, Close> {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let seen = self.shared.metrics.register(peer, port, waker);
        if self.listen.ip().is_unspecified() {
            tcp::skip_pacing_on_loopback(&socket, peer.ip());
        }
        let client = self.acceptor.accept(socket).await;
        let client = client
            .map_err(|error| {
                Close::new(CloseReason::ClientHandshake, format!("the client {error}"))
            })?
            .ok_or(Close::new(CloseReason::ClientClosed, "the client left without a byte"))?;

        let route = self.route(self.shared.cluster.entrance(port, client.server_name())).await?;
        if let Some(bytes) = self.socket_buffer {
            tcp::cap_buffers(client.tcp(), bytes);
        }
        let mut session =
            Session::new(self.shared.clone(), route.broker, seen, route.stands_in_for);
        if self.dialer.logs_in() {
            session.logged_in(route.dialled.grant.lifetime, route.dialled.grant.since);
        }
        Ok(Box::new((Relay::new(client, route.dialled.stream, &self.shared.memory), session)))
    }
}
