//! One client's task, from its accepted socket to its close.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tracing::{Instrument, debug_span};

use super::opening::{follow_stake, left_without_a_byte};
use super::slots::{Occupant, Phase, Seat};
use super::{Server, balancer};
use crate::metrics::CloseReason;
use crate::net::{Stream, tcp};
use crate::registry::Registration;
use crate::relay::{Relay, Socket, close_gently};
use crate::session::{Close, Session};

impl Server {
    /// Opening and closing are boxed, so that the task is no larger than an idle relay needs.
    /// So are their TLS and login steps, which are kilobytes that most connections never use.
    pub(super) fn serve(
        self: Arc<Self>,
        socket: TcpStream,
        peer: SocketAddr,
        port: u16,
        slot: OwnedSemaphorePermit,
    ) -> impl Future<Output = ()> {
        let arrival = Box::new((socket, peer, port, slot));
        async move {
            let Some((seat, mut open)) = Box::pin(self.arrive(*arrival)).await else { return };
            let (relay, session) = &mut *open;
            // At the debug level, so that an idle connection does not pay for it by default.
            let span = debug_span!("connection", id = session.seen().id, peer = %session.seen().peer, broker = session.broker().id);
            let relaying = async {
                let (Ok(close) | Err(close)) =
                    seat.unless_dismissed(pin!(relay.run(session, &self.dialer))).await;
                self.report_close(&close, session.seen().peer, Some(session.seen()));
                close
            };
            let close = relaying.instrument(span).await;
            let closing = Box::pin(async move {
                let (relay, mut session) = *open;
                let (farewell, (client, broker)) = (session.farewell(&close), relay.into_sockets());
                let is_settled = session.is_settled() && farewell.is_empty();
                drop(session);
                // TLS has a message of its own for the end, whatever went before.
                let finish = async |stream: Stream, last_bytes: &[u8]| {
                    if !is_settled || stream.is_encrypted() {
                        close_gently(stream, last_bytes).await;
                    }
                };
                tokio::join!(finish(client, &[]), finish(broker, &farewell));
            });
            // A connection whose slot is needed does not linger.
            let _ = seat.unless_dismissed(closing).await;
        }
    }

    /// `None` if the connection has ended before it had a broker, which is reported.
    async fn arrive(
        self: &Arc<Self>,
        (mut socket, mut peer, port, slot): (TcpStream, SocketAddr, u16, OwnedSemaphorePermit),
    ) -> Option<(Seat<'_>, Box<(Relay, Session)>)> {
        if self.balancers.iter().any(|range| range.contains(&peer.ip().to_canonical())) {
            let client = balancer::client_behind(&mut socket, peer).await;
            peer = client.inspect_err(|close| self.report_close(close, peer, None)).ok()?;
        }
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let seen = self.shared.registry.register(peer, port, waker);
        let seat = self.slots.seat(slot, Arc::clone(&seen));
        let visible = Arc::clone(&seen);
        let opened = seat.unless_dismissed(pin!(self.open(socket, seen, &seat))).await.flatten();
        let open =
            opened.inspect_err(|close| self.report_close(close, peer, Some(&visible))).ok()?;
        Some((seat, open))
    }

    async fn open(
        self: &Arc<Self>,
        socket: TcpStream,
        seen: Registration,
        occupant: &Occupant,
    ) -> Result<Box<(Relay, Session)>, Close> {
        if self.listen.ip().is_unspecified() {
            tcp::skip_pacing_on_loopback(&socket, seen.peer.ip());
        }
        if let Some(bytes) = self.socket_buffer {
            tcp::cap_buffers(&socket, bytes);
        }
        let client = self.acceptor.accept(socket).await;
        let mut client = client
            .map_err(|error| {
                Close::new(CloseReason::ClientHandshake, format!("the client {error}"))
            })?
            .ok_or_else(left_without_a_byte)?;
        self.await_request(&mut client).await?;

        let cluster = &self.shared.cluster;
        let entrance = cluster.entrance(seen.port, client.server_name());
        self.identify(&mut client, &seen, entrance).await?;
        occupant.enter(Phase::Dialling, cluster.broker_at(entrance));
        let route = tokio::select! {
            route = self.route(entrance) => route?,
            never = follow_stake(&mut client, &seen) => match never {},
        };
        occupant.enter(Phase::Relaying, Some(route.broker.clone()));
        let mut session =
            Session::new(self.shared.clone(), route.broker, seen, route.stands_in_for);
        if self.dialer.logs_in() {
            session.logged_in(route.dialled.grant.lifetime, route.dialled.grant.since);
        }
        Ok(Box::new((Relay::new(client, route.dialled.stream, &self.shared.memory), session)))
    }
}
