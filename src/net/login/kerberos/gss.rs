//! The messages of SASL's `GSSAPI` (RFC 4752), in the Kerberos mechanism's form (RFC 4121).

use std::time::SystemTime;

use anyhow::{Context as _, Result, ensure};
use subtle::ConstantTimeEq;

use super::crypto::{self, Key, Usage};
use super::der::{self, Der};
use super::messages::{self, Ticket};

/// 1.2.840.113554.1.2.2
const MECHANISM: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const GSS_CHECKSUM: u32 = 0x8003;
const MUTUAL_WITH_INTEGRITY: u32 = 2 | 32;
const MUTUAL_REQUIRED: u32 = 1 << 29;
const AP_REPLY: u32 = 15;
const AP_REPLY_SECRET: u32 = 27;

const FROM_BROKER: u8 = 1;
const WITH_BROKERS_KEY: u8 = 4;
const NO_PROTECTION: u8 = 1;
const IMPOSTOR: &str = "it could not prove that it has the service's key, so it may be an impostor";

pub(super) struct Opening {
    context: Context,
    sent: SystemTime,
}

pub(super) struct Context {
    key: Key,
    key_flag: u8,
    sequence: u32,
}

impl Opening {
    /// With the first message.
    pub fn new(ticket: &Ticket) -> Result<(Self, Vec<u8>)> {
        let (sent, sequence) = (SystemTime::now(), crypto::random_number()?);
        let no_bindings = [&16_u32.to_le_bytes()[..], &[0; 16]].concat();
        let wishes = [&no_bindings[..], &MUTUAL_WITH_INTEGRITY.to_le_bytes()].concat();
        let extra = vec![messages::checksum(GSS_CHECKSUM, &wishes), (7, der::integer(sequence))];
        let request = ticket.present(MUTUAL_REQUIRED, Usage::BrokerAuthenticator, sent, extra)?;
        let context = Context { key: ticket.key.clone(), key_flag: 0, sequence };
        Ok((Self { context, sent }, der::application(0, &[MECHANISM, &[1, 0], &request].concat())))
    }

    /// The broker proves itself by sending weir's time back under the ticket's key.
    pub fn verify_broker(self, reply: &[u8]) -> Result<Context> {
        let verified = || {
            let reply =
                Der(reply).application(0)?.0.strip_prefix(MECHANISM)?.strip_prefix(&[2, 0])?;
            let plain = self
                .context
                .key
                .open(Usage::BrokerReply, Der(reply).application(AP_REPLY)?.field(2)?)?;
            let secret = Der(&plain).application(AP_REPLY_SECRET)?;
            let is_echo = secret.field(0)?.0 == der::time(self.sent)
                && secret.field(1)?.integer()? == messages::microseconds(self.sent);
            is_echo.then_some(match secret.field(2) {
                Some(key) => {
                    Context { key: Key::read(key)?, key_flag: WITH_BROKERS_KEY, ..self.context }
                }
                None => self.context,
            })
        };
        verified().context(IMPOSTOR)
    }
}

impl Context {
    /// Answers the broker's offer to wrap the traffic. No Kafka client accepts one.
    pub fn decline_protection(&self, offer: &[u8]) -> Result<Vec<u8>> {
        let (head, body) =
            offer.split_first_chunk::<16>().filter(|(_, body)| body.len() > 4).context(IMPOSTOR)?;
        let mut body = body.to_vec();
        let rotation = usize::from(u16::from_be_bytes([head[6], head[7]])) % body.len();
        body.rotate_left(rotation);
        let (layers, checksum) = body.split_at(4);
        let signed = [layers, &wrap_head(FROM_BROKER | self.key_flag, 0), &head[8..]].concat();
        ensure!(
            bool::from(self.key.checksum(Usage::BrokerWrap, &signed)?.ct_eq(checksum)),
            IMPOSTOR
        );
        ensure!(
            layers[0] & NO_PROTECTION != 0,
            "it wants Kerberos to wrap all traffic: use TLS for that"
        );

        let (choice, sequence) = ([NO_PROTECTION, 0, 0, 0], u64::from(self.sequence).to_be_bytes());
        let signed = [&choice[..], &wrap_head(self.key_flag, 0), &sequence].concat();
        let checksum = self.key.checksum(Usage::OwnWrap, &signed)?;
        Ok([&wrap_head(self.key_flag, checksum.len() as u8)[..], &sequence, &choice, &checksum]
            .concat())
    }
}

/// Up to the sequence number. The checksum covers it with a length of 0.
fn wrap_head(flags: u8, checksum_length: u8) -> [u8; 8] {
    [5, 4, flags, 0xFF, 0, checksum_length, 0, 0]
}
