//! A client's first login, which comes before any broker is dialled for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::exchange::{Exchange, Step};
use super::frames::{self, LONGEST_REQUEST, Offer};
use super::{Authority, Mechanism, refused};
use crate::metrics::CloseReason;
use crate::net::Stream;
use crate::printable::printable;
use crate::registry::{ConnectionMetrics, Principal};
use crate::session::Close;
use crate::wire::{Api, LENGTH_BYTES, RequestHead, Writer};

const DEADLINE: Duration = Duration::from_secs(15);
/// A client that asks for too new a version asks again.
const MOST_QUESTIONS: usize = 3;

struct Door<'a> {
    authority: &'a Arc<Authority>,
    client: &'a mut Stream,
    seen: &'a ConnectionMetrics,
}

impl Authority {
    /// `offers` gives the versions of the broker that the client will reach.
    pub async fn admit(
        self: &Arc<Self>,
        client: &mut Stream,
        seen: &ConnectionMetrics,
        offers: impl Future<Output = Result<Vec<Offer>, Close>>,
    ) -> Result<Principal, Close> {
        let mut door = Door { authority: self, client, seen };
        let login = async {
            let offers = offers.await?;
            let (mechanism, has_headers) = door.greet(&offers).await?;
            door.authenticate(mechanism, has_headers).await
        };
        let late = || refused(format!("the client did not log in within {DEADLINE:?}"));
        timeout(DEADLINE, login).await.unwrap_or_else(|_| Err(late()))
    }
}

impl Door<'_> {
    /// Returns the mechanism, and whether its messages come in requests or bare.
    async fn greet(&mut self, offers: &[Offer]) -> Result<(Mechanism, bool), Close> {
        for _ in 0..=MOST_QUESTIONS {
            let frame = self.read().await?;
            let head = RequestHead::read(&frame, frame.len()).map_err(|_| malformed())?;
            // Java's admin client gives its id only after the login.
            if !head.client_id.is_empty() {
                self.seen.client_id.get_or_init(|| printable(head.client_id));
            }
            match (head.api, head.version) {
                (Api::API_VERSIONS, _) => {
                    self.seen.note_software(&head);
                    self.write(&frames::api_versions(&head, offers)).await?;
                }
                (Api::SASL_HANDSHAKE, 0 | 1) => {
                    return Ok((self.choose(&head).await?, head.version > 0));
                }
                (api, _) => {
                    return Err(refused(format!(
                        "the client sent {api} before it had logged in: turn SASL on in the client"
                    )));
                }
            }
        }
        Err(refused("the client kept asking for versions, and did not log in"))
    }

    async fn choose(&mut self, head: &RequestHead<'_>) -> Result<Mechanism, Close> {
        let offered = self.authority.mechanisms(self.authority.is_private(self.seen));
        let chosen = Mechanism::among(&offered, head.mechanism);
        self.write(&frames::handshake(head.correlation_id, chosen.is_some(), &offered)).await?;
        let needs_tls =
            Mechanism::among(&self.authority.mechanisms(true), head.mechanism).is_some();
        let name = printable(head.mechanism);
        chosen.ok_or_else(|| match needs_tls {
            true => refused(format!(
                "the client asked for {name} without TLS, which would show its secret to the \
                 network: add --listen-cert, or use SCRAM"
            )),
            false => refused(format!(
                "the client asked for {name}, which weir does not offer: use one of {}",
                Vec::from_iter(offered.iter().map(|it| it.label())).join(", ")
            )),
        })
    }

    async fn authenticate(
        &mut self,
        mechanism: Mechanism,
        has_headers: bool,
    ) -> Result<Principal, Close> {
        let mut exchange = Exchange::new(self.authority.clone(), self.seen.peer.ip(), mechanism);
        loop {
            let frame = self.read().await?;
            let step = if has_headers {
                let head = RequestHead::read(&frame, frame.len()).ok();
                let head =
                    head.filter(|it| it.api == Api::SASL_AUTHENTICATE).ok_or_else(malformed)?;
                let step =
                    exchange.step(frames::sasl_message(&frame).map_err(|_| malformed())?).await;
                self.write(&frames::authenticate(&head, &step)).await?;
                step
            } else {
                let step = exchange.step(&frame[LENGTH_BYTES..]).await;
                if let Step::Challenge(message) | Step::Accept(message, _) = &step {
                    let mut writer = Writer::frame(false);
                    writer.raw(message.as_bytes());
                    self.write(&writer.into_frame(0)).await?;
                }
                step
            };
            match step {
                Step::Challenge(_) => {}
                Step::Accept(_, principal) => return Ok(principal),
                Step::Refuse(refusal) => return Err(refusal.into()),
            }
        }
    }

    /// Reads one frame, and no byte beyond it.
    async fn read(&mut self) -> Result<Vec<u8>, Close> {
        let length = self.client.io().read_u32().await.map_err(|_| left())?;
        if length as usize > LONGEST_REQUEST {
            let cause = "the client began a large request before it had logged in: \
                         turn SASL on in the client, and check whether it should use TLS";
            return Err(refused(cause));
        }
        let mut frame = length.to_be_bytes().to_vec();
        let read = self.client.io().take(length.into()).read_to_end(&mut frame).await;
        read.ok().filter(|&read| read == length as usize).map(|_| frame).ok_or_else(left)
    }

    async fn write(&mut self, frame: &[u8]) -> Result<(), Close> {
        let io = self.client.io();
        io.write_all(frame).await.and(io.flush().await).map_err(|_| left())
    }
}

fn left() -> Close {
    Close::new(CloseReason::ClientClosed, "the client left before it had logged in")
}

fn malformed() -> Close {
    refused("the client sent a malformed or misplaced request while it logged in")
}
