//! One task for each connection: the only code that moves payload.

mod alarm;
mod buffer;
mod doze;
mod lane;
mod output;
#[cfg_attr(not(target_os = "linux"), path = "no_queue.rs")]
mod queue;
mod socket;
#[cfg_attr(not(target_os = "linux"), path = "no_splice.rs")]
mod splice;
mod stream;
mod survey;
mod tls;

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::task::{unconstrained, yield_now};

use crate::flow::Memory;
use crate::metrics::CloseReason;
use crate::net::{Dialer, Stream};
use crate::session::{Close, Event, Session, Side};
use alarm::Alarm;
use doze::Doze;
use lane::{Ends, Lane, Rest, Work};
pub(crate) use socket::{Pipe, Socket};
pub(crate) use stream::close_gently;

/// A socket that is not being read cannot tell of a hang-up, so it is asked this often.
const HANG_UP_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Relay<S: Socket = Stream> {
    pub client: S,
    pub broker: S,
    requests: Lane<S>,
    replies: Lane<S>,
}

/// What a relay needs once it can move no more.
#[derive(Debug)]
pub(crate) enum Next {
    /// To be woken by its sockets and budgets, or by this time.
    Sleep(Option<Instant>),
    /// It has had its share of the thread.
    Yield,
    LogIn,
    Close(Close),
}

impl Relay {
    pub async fn run(&mut self, session: &mut Session, dialer: &Dialer) -> Close {
        let mut alarm = Alarm::default();
        loop {
            let poll =
                poll_fn(|cx| match self.advance(session, alarm.has_rung(), Instant::now(), cx) {
                    Next::Sleep(deadline) => alarm.poll_by(deadline, cx).map(|()| Next::Yield),
                    next => Poll::Ready(next),
                });
            // tokio counts operations, whatever their size. `Work` counts bytes.
            match unconstrained(poll).await {
                Next::Sleep(_) | Next::Yield => yield_now().await,
                Next::Close(close) => return close,
                Next::LogIn => {
                    if let Err(close) = Box::pin(self.log_in_again(session, dialer)).await {
                        return close;
                    }
                }
            }
        }
    }

    async fn log_in_again(&mut self, session: &mut Session, dialer: &Dialer) -> Result<(), Close> {
        let address = session.broker().address();
        let grant = dialer.log_in_again(&mut self.broker, &address).await.map_err(|error| {
            Close::new(CloseReason::LoginFailed, format!("broker {address} {error}"))
        })?;
        session.logged_in(grant.lifetime, grant.since);
        Ok(())
    }
}

impl<S: Socket> Relay<S> {
    pub fn new(client: S, broker: S, memory: &Memory) -> Self {
        let [requests, replies] = [Side::Client, Side::Broker].map(|from| Lane::new(from, memory));
        Self { client, broker, requests, replies }
    }

    /// Gives up all but the sockets: the client's and the broker's.
    pub fn into_sockets(mut self) -> (S, S) {
        self.requests.end_doze(&mut self.client);
        self.replies.end_doze(&mut self.broker);
        (self.client, self.broker)
    }

    /// One wake-up: moves all that can move in both directions. `is_due` says that the time of
    /// the last [`Next::Sleep`] has come.
    pub fn advance(
        &mut self,
        session: &mut Session,
        is_due: bool,
        now: Instant,
        cx: &mut Context<'_>,
    ) -> Next {
        session.wake(now);
        let Self { client, broker, requests, replies } = self;
        let (mut request_work, mut reply_work) = (Work::default(), Work::default());
        loop {
            let work = &mut request_work;
            let rest =
                requests.pump(&mut Ends { source: client, sink: broker, session, work, now, cx });
            let (before, work) = (reply_work, &mut reply_work);
            replies.pump(&mut Ends { source: broker, sink: client, session, work, now, cx });
            // Replies may have opened the client's gate, and nothing else would say so.
            if rest != Rest::AtGate || reply_work == before {
                break;
            }
        }

        let is_dozing = requests.doze(client, session, request_work, is_due)
            | replies.doze(broker, session, reply_work, is_due);

        let is_paused = !session.gate(Side::Client).is_open();
        if is_due
            && is_paused
            && let Some(is_reset) = client.hang_up()
        {
            session.report(Side::Client, Event::HungUp { is_reset }, now);
        }
        match session.rest(request_work.is_begun() || reply_work.is_begun(), now) {
            Err(close) => Next::Close(close),
            Ok(_) if session.wants_login() => Next::LogIn,
            Ok(_) if request_work.is_spent() || reply_work.is_spent() => Next::Yield,
            Ok(deadline) => {
                let hang_up_check = is_paused.then(|| now + HANG_UP_CHECK);
                let end_of_doze = is_dozing.then(|| now + Doze::LONGEST);
                Next::Sleep([deadline, hang_up_check, end_of_doze].into_iter().flatten().min())
            }
        }
    }
}
