//! A client before it has a broker: whether it has begun a request, and what it has at stake.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Server;
use crate::metrics::CloseReason;
use crate::net::{Stream, has_hung_up, poll_peek};
use crate::registry::{ConnectionMetrics, Stake};
use crate::session::Close;
use crate::wire::{Foreign, LENGTH_BYTES, RequestHead};

/// What a broker allows an idle connection by default (`connections.max.idle.ms`).
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
/// Several times what clients send before they wait for an answer.
const PEEKED_BYTES: usize = 2048;
const LOOK_AGAIN: Duration = Duration::from_millis(250);

impl Server {
    /// Returns once the client has begun a Kafka request, so that a health check or a port scan
    /// costs the brokers nothing. The bytes stay where they are.
    pub(super) async fn await_request(&self, client: &mut Stream) -> Result<(), Close> {
        let mut start = [0; LENGTH_BYTES];
        let spoken = poll_fn(|cx| match poll_peek(client, &mut start, cx) {
            // A change of the rules wakes this task.
            Poll::Pending if self.shared.rules().1.shutting_down => Poll::Ready(None),
            peeked => peeked.map(Some),
        });
        let Ok(peeked) = timeout(LONGEST_SILENCE, spoken).await else {
            let cause = format!("the client sent no request for {LONGEST_SILENCE:?}");
            return Err(Close::new(CloseReason::ClientClosed, cause));
        };
        let cause = match peeked {
            None => return Err(Close::new(CloseReason::Shutdown, "weir is shutting down")),
            Some(Ok(1..)) => match Foreign::recognise(start) {
                // Text may be the length of a huge request, which the session judges.
                None | Some(Foreign::Text) => return Ok(()),
                Some(foreign) => format!("the client {}", foreign.advice()),
            },
            Some(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                format!("the client broke off TLS: {error}")
            }
            Some(_) => return Err(left_without_a_byte()),
        };
        Err(Close::new(CloseReason::BadRequest, cause))
    }
}

pub(super) fn left_without_a_byte() -> Close {
    Close::new(CloseReason::ClientClosed, "the client left without a byte")
}

/// Keeps the stake of a client that waits for its broker current.
pub(super) async fn follow_stake(client: &mut Stream, seen: &ConnectionMetrics) -> Infallible {
    // Most dials are over long before the stake of a client that is still there could matter.
    if !has_hung_up(client) {
        sleep(LOOK_AGAIN).await;
    }
    loop {
        let current = poll_fn(|cx| {
            // Once the client has hung up, nothing can arrive behind what is peeked at.
            let has_left = has_hung_up(client);
            let mut unread = [0; PEEKED_BYTES];
            let length = match poll_peek(client, &mut unread, cx) {
                Poll::Ready(Ok(length)) => length,
                _ => 0,
            };
            // TLS shows one record at a time.
            let is_all = (1..PEEKED_BYTES).contains(&length) && matches!(client, Stream::Plain(_));
            Poll::Ready(stake(&unread[..length], is_all, has_left))
        });
        seen.set_stake(current.await);
        sleep(LOOK_AGAIN).await;
    }
}

fn stake(mut unread: &[u8], is_all: bool, has_left: bool) -> Stake {
    while let Some(&prefix) = unread.first_chunk() {
        let size = LENGTH_BYTES.saturating_add(u32::from_be_bytes(prefix) as usize);
        match (RequestHead::read(unread, size), unread.get(size..)) {
            (Ok(head), _) if !head.expects_reply => return Stake::Records,
            (Ok(_), Some(rest)) => unread = rest,
            _ => break,
        }
    }
    match has_left {
        true if is_all && unread.is_empty() => Stake::Nothing,
        true => Stake::RequestsGivenUp,
        false => Stake::Retry,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const API_VERSIONS: &[u8] = &[0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0, 0];
    /// The head of a Produce v2 of 1 MiB.
    const ACKS_0: &[u8] = &[0, 16, 0, 0, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, 0];

    #[test]
    fn a_client_that_has_left_has_nothing_at_stake_only_if_all_it_sent_wants_a_reply() {
        assert_eq!(stake(API_VERSIONS, true, false), Stake::Retry);
        assert_eq!(stake(API_VERSIONS, true, true), Stake::Nothing);
        assert_eq!(stake(API_VERSIONS, false, true), Stake::RequestsGivenUp);
        assert_eq!(stake(&[API_VERSIONS, ACKS_0].concat(), false, true), Stake::Records);
    }
}
