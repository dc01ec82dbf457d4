//! What weir and a KDC say to each other (RFC 4120).

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::Principal;
use super::crypto::{self, KIND_NAMES, KINDS, Key, Usage};
use super::der::{self, Der};

const VERSION: u32 = 5;
const AS_REQUEST: u8 = 10;
const TGS_REQUEST: u8 = 12;
const AP_REQUEST: u8 = 14;
const ERROR: u32 = 30;

const RENEW: u32 = 1 << 1;
const RENEWABLE: u32 = 1 << 23;
/// Lets a KDC refer weir to the realm that has the service.
const CANONICALIZE: u32 = 1 << 16;
/// The KDC cuts this down to what it allows.
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, PartialEq)]
pub(super) struct Ticket {
    pub client: Principal,
    pub server: Principal,
    pub key: Key,
    pub starts: SystemTime,
    pub ends: SystemTime,
    pub renewable_until: Option<SystemTime>,
    /// The part that only the server can read.
    pub sealed: Vec<u8>,
}

impl Ticket {
    /// An `AP-REQ`, which proves that weir holds this ticket's key. `extra` are the checksum and
    /// the sequence number, as fields 3 and 7.
    pub fn present(
        &self,
        options: u32,
        usage: Usage,
        now: SystemTime,
        extra: Vec<(u8, Vec<u8>)>,
    ) -> Result<Vec<u8>> {
        let own = [
            (0, der::integer(VERSION)),
            (1, der::text(&self.client.realm)),
            (2, name(&self.client)),
            (4, der::integer(microseconds(now))),
            (5, der::time(now)),
        ];
        let mut fields = [own.to_vec(), extra].concat();
        fields.sort();
        let authenticator = self.key.seal(usage, &der::application(2, &der::fields(fields)))?;
        let request = der::fields([
            (0, der::integer(VERSION)),
            (1, der::integer(AP_REQUEST.into())),
            (2, der::flags(options)),
            (3, self.sealed.clone()),
            (4, authenticator),
        ]);
        Ok(der::application(AP_REQUEST, &request))
    }
}

pub(super) fn microseconds(time: SystemTime) -> u32 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_micros()
}

pub(super) fn checksum(kind: u32, bytes: &[u8]) -> (u8, Vec<u8>) {
    (3, der::fields([(0, der::integer(kind)), (1, der::octets(bytes))]))
}

/// A request for a ticket, with what it takes to read the answer.
pub(super) struct Question {
    pub message: Vec<u8>,
    client: Principal,
    pub server: Principal,
    nonce: u32,
    keys: Vec<Key>,
    usage: Usage,
}

impl Question {
    /// For the ticket that grants others. `keys` has the best first.
    pub fn by_keys(client: &Principal, keys: &[Key]) -> Result<Self> {
        let (server, nonce) =
            (Principal::ticket_granter(&client.realm, &client.realm), crypto::random_number()?);
        let now = SystemTime::now();
        let stamp = der::fields([(0, der::time(now)), (1, der::integer(microseconds(now)))]);
        let proof = keys.first().context("weir has no key")?.seal(Usage::Timestamp, &stamp)?;
        let body = body(0, Some(client), &server, nonce, keys.iter().map(|key| key.kind));
        let message = request(AS_REQUEST, (2, proof), body);
        Ok(Self {
            message,
            client: client.clone(),
            server,
            nonce,
            keys: keys.to_vec(),
            usage: Usage::FirstReply,
        })
    }

    pub fn by_ticket(granting: &Ticket, server: Principal) -> Result<Self> {
        Self::later(CANONICALIZE, granting, server)
    }

    pub fn to_renew(ticket: &Ticket) -> Result<Self> {
        Self::later(RENEW | RENEWABLE, ticket, ticket.server.clone())
    }

    fn later(options: u32, ticket: &Ticket, server: Principal) -> Result<Self> {
        let (key, nonce) = (&ticket.key, crypto::random_number()?);
        let body = body(options, None, &server, nonce, KINDS);
        let signed = checksum(key.checksum_kind(), &key.checksum(Usage::RequestChecksum, &body)?);
        let proof = ticket.present(0, Usage::KdcAuthenticator, SystemTime::now(), vec![signed])?;
        let message = request(TGS_REQUEST, (1, proof), body);
        Ok(Self {
            message,
            client: ticket.client.clone(),
            server,
            nonce,
            keys: vec![key.clone()],
            usage: Usage::LaterReply,
        })
    }

    /// Errors are worded to follow "the KDC".
    pub fn read_answer(&self, answer: &[u8]) -> Result<Ticket> {
        let malformed = "did not answer in Kerberos: check its address in krb5.conf";
        if let Some(error) = Der(answer).application(ERROR) {
            bail!(self.explain(error.field(6).and_then(Der::integer).context(malformed)?));
        }
        let reply = [AS_REQUEST, TGS_REQUEST]
            .iter()
            .find_map(|&asked| Der(answer).application(u32::from(asked) + 1));
        let (reply, sealed) =
            reply.and_then(|reply| Some((reply, reply.field(6)?))).context(malformed)?;
        let plain = self.keys.iter().find_map(|key| key.open(self.usage, sealed));
        let plain = plain.with_context(|| self.explain(24))?;
        // Its application tag says nothing: MIT's KDC uses one for both kinds of reply.
        let secret = Der(Der(&plain).bytes().context(malformed)?);
        let nonce = secret.field(2).and_then(Der::integer);
        ensure!(nonce == Some(self.nonce), "answered another request than weir's");
        let ticket = || {
            let time = |number| secret.field(number)?.time();
            Some(Ticket {
                client: self.client.clone(),
                server: principal(secret.field(10)?, secret.field(9)?)?,
                key: Key::read(secret.field(0)?)?,
                starts: time(6).or(time(5))?,
                ends: time(7)?,
                renewable_until: time(8),
                sealed: reply.field(5)?.0.to_vec(),
            })
        };
        ticket().context(malformed)
    }

    fn explain(&self, code: u32) -> String {
        let Self { client, server, .. } = self;
        match code {
            6 => format!("does not know {client}: check --upstream-kerberos-principal"),
            7 => format!(
                "does not know {server}: check --upstream-kerberos-service, and give --upstream the host name in the broker's principal"
            ),
            14 => format!(
                "shares no cipher with weir for {client} and {server}: give both a key of {KIND_NAMES}"
            ),
            1 | 18 | 23 => format!("has locked {client}, or its password has expired"),
            24 | 25 | 31 => {
                format!("has another key for {client}: export the keytab again, or run kinit")
            }
            32 => format!("says that the ticket of {client} has expired: run kinit"),
            33 | 37 => "has another time than this machine: set both clocks".to_owned(),
            _ => format!(
                "refused {client} a ticket for {server} with Kerberos error {code}: see its log"
            ),
        }
    }
}

fn body(
    options: u32,
    client: Option<&Principal>,
    server: &Principal,
    nonce: u32,
    kinds: impl IntoIterator<Item = u32>,
) -> Vec<u8> {
    let rest = [
        (2, der::text(&server.realm)),
        (3, name(server)),
        (5, der::time(SystemTime::now() + LONGEST_LIFE)),
        (7, der::integer(nonce)),
        (8, der::list(kinds.into_iter().map(der::integer))),
    ];
    der::fields(
        [(0, der::flags(options))].into_iter().chain(client.map(|it| (1, name(it)))).chain(rest),
    )
}

fn request(kind: u8, (proof_kind, proof): (u32, Vec<u8>), body: Vec<u8>) -> Vec<u8> {
    let proofs =
        der::list([der::fields([(1, der::integer(proof_kind)), (2, der::octets(&proof))])]);
    let fields =
        [(1, der::integer(VERSION)), (2, der::integer(kind.into())), (3, proofs), (4, body)];
    der::application(kind, &der::fields(fields))
}

fn name(principal: &Principal) -> Vec<u8> {
    let (user, instance, host) = (1, 2, 3);
    let kind = match &principal.parts[..] {
        [first, _] if first == "krbtgt" => instance,
        [_, _] => host,
        _ => user,
    };
    der::fields([
        (0, der::integer(kind)),
        (1, der::list(principal.parts.iter().map(|it| der::text(it)))),
    ])
}

fn principal(name: Der<'_>, realm: Der<'_>) -> Option<Principal> {
    Some(Principal {
        parts: name.field(1)?.items().map(Der::text).collect::<Option<_>>()?,
        realm: realm.text()?,
    })
}
