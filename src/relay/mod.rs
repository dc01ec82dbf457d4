//! One task for each connection: the only code that moves payload.

mod alarm;
mod buffer;
mod ending;
mod lane;
mod output;
mod socket;
#[cfg_attr(not(target_os = "linux"), path = "no_splice.rs")]
mod splice;
mod tls;

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::task::{unconstrained, yield_now};

use crate::address::HostPort;
use crate::metrics::{CloseReason, Side};
use crate::net::{Dialer, Stream};
use crate::session::{Close, Session};
use alarm::Alarm;
use ending::Ending;
use lane::{Lane, Link, Rest, Work};
pub(crate) use socket::close_gently;

/// A socket that is not being read cannot tell of a hang-up, so it is asked this often.
const HANG_UP_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Relay {
    client: Stream,
    broker: Stream,
    session: Session,
    requests: Lane,
    replies: Lane,
    alarm: Alarm,
    ending: Option<Box<Ending>>,
}

/// Why a relay stops polling its sockets.
enum Break {
    /// It has had its share of the thread.
    Yield,
    LogIn,
    Close(Close),
}

impl Relay {
    pub fn new(client: Stream, broker: Stream, session: Session) -> Self {
        let (requests, replies) = (Lane::new(Side::Client), Lane::new(Side::Broker));
        Self { client, broker, session, requests, replies, alarm: Alarm::default(), ending: None }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub async fn run(&mut self, dialer: &Dialer) -> Close {
        loop {
            // tokio counts operations, whatever their size. `Work` counts bytes.
            match unconstrained(poll_fn(|cx| self.poll(cx))).await {
                Break::Yield => yield_now().await,
                Break::Close(close) => return close,
                Break::LogIn => {
                    if let Err(close) = Box::pin(self.log_in_again(dialer)).await {
                        return close;
                    }
                }
            }
        }
    }

    /// Gives up all that the connection holds but its sockets: the client's and the broker's.
    pub fn into_streams(mut self) -> (Stream, Stream) {
        self.requests.release(&self.session);
        self.replies.release(&self.session);
        (self.client, self.broker)
    }

    async fn log_in_again(&mut self, dialer: &Dialer) -> Result<(), Close> {
        let address: HostPort = self.session.broker().address();
        let grant = dialer.log_in_again(&mut self.broker, &address).await.map_err(|error| {
            Close::new(CloseReason::LoginFailed, format!("broker {address} {error}"))
        })?;
        self.session.logged_in(grant.lifetime, grant.since);
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Break> {
        let now = Instant::now();
        self.session.begin_turn(now);
        let (mut request_work, mut reply_work) = (Work::default(), Work::default());
        loop {
            let requests = self.pump(Side::Client, &mut request_work, now, cx);
            let work_before = reply_work;
            self.pump(Side::Broker, &mut reply_work, now, cx);
            // Replies may have opened the client's gate, and nothing else would say so.
            if requests != Rest::AtGate || reply_work == work_before {
                break;
            }
        }

        if self.alarm.has_rung() && !self.session.gate(Side::Client).is_open() {
            self.notice_hang_up(now);
        }
        let has_moved = request_work.is_begun() || reply_work.is_begun();
        let deadline = match (self.session.end_turn(now), self.check_ending(has_moved, now)) {
            (_, Err(close)) | (Err(close), _) => return Poll::Ready(Break::Close(close)),
            (Ok(session), Ok(ending)) => {
                let is_paused = !self.session.gate(Side::Client).is_open();
                [session, ending, is_paused.then(|| now + HANG_UP_CHECK)]
                    .into_iter()
                    .flatten()
                    .min()
            }
        };
        if self.session.wants_login() && self.replies.is_flushed() {
            return Poll::Ready(Break::LogIn);
        }
        let is_due = self.alarm.poll_by(deadline, cx).is_ready();
        if is_due || request_work.is_spent() || reply_work.is_spent() {
            return Poll::Ready(Break::Yield);
        }
        Poll::Pending
    }

    fn pump(&mut self, from: Side, work: &mut Work, now: Instant, cx: &mut Context<'_>) -> Rest {
        loop {
            let (lane, source, sink) = match from {
                Side::Client => (&mut self.requests, &mut self.client, &mut self.broker),
                Side::Broker => (&mut self.replies, &mut self.broker, &mut self.client),
            };
            match lane.pump(&mut Link { source, sink, session: &mut self.session, work, now, cx }) {
                Ok(rest) => return rest,
                Err(event) => self.handle(from, event, now),
            }
        }
    }
}
