//! A broker that speaks TLS and SASL as a test tells it to, and keeps a record of its visitors.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::{
    ApiKey, MetadataResponse, ProduceRequest, RequestHeader, SaslAuthenticateRequest,
    SaslAuthenticateResponse, SaslHandshakeResponse,
};
use kafka_protocol::protocol::{Decodable, HeaderVersion};
use proto_tests::scripted::api_versions;
use proto_tests::wire::{Request, read_frame, samples, text};
use rustls::pki_types::CertificateDer;
use rustls::{HandshakeKind, ServerConfig};

use super::server::{Duplex, accept_tls, serve};

/// Answers a SASL message, or leaves it unanswered.
type Judge = Box<dyn Fn(&str) -> Option<SaslAuthenticateResponse> + Send>;

pub struct Broker {
    pub addr: SocketAddr,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub struct Script {
    pub tls: Option<Arc<ServerConfig>>,
    pub judge: Option<Judge>,
    /// Has only version 0 of SaslAuthenticate, as Kafka 2.1 does.
    pub is_old: bool,
    /// The node ids, hosts and ports in its Metadata.
    pub cluster: Vec<(i32, String, u16)>,
    pub fetch_reply_size: usize,
    /// Answers acks=0, as Event Hubs does, but only along with the next reply.
    pub answers_acks_0: bool,

    pub names_asked_for: Vec<String>,
    pub certificates_shown: Vec<CertificateDer<'static>>,
    pub resumed_sessions: usize,
    pub sasl_messages: Vec<String>,
    /// The requests that did not come from weir itself.
    pub forwarded: Vec<Request>,
}

impl Broker {
    /// Node 1, and alone in its cluster.
    pub fn plaintext() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = Arc::clone(&script);
        let addr = serve(move |socket| welcome(socket, &shared));
        script.lock().unwrap().cluster = vec![(1, addr.ip().to_string(), addr.port())];
        Self { addr, script }
    }

    pub fn with_tls(config: Arc<ServerConfig>) -> Self {
        let broker = Self::plaintext();
        broker.script().tls = Some(config);
        broker
    }

    pub fn judging(
        judge: impl Fn(&str) -> Option<SaslAuthenticateResponse> + Send + 'static,
    ) -> Self {
        let broker = Self::plaintext();
        broker.script().judge = Some(Box::new(judge));
        broker
    }

    pub fn admitting_anyone() -> Self {
        Self::judging(|_| admit(0))
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

pub fn admit(lifetime_ms: i64) -> Option<SaslAuthenticateResponse> {
    Some(SaslAuthenticateResponse::default().with_session_lifetime_ms(lifetime_ms))
}

pub fn challenge(message: String) -> Option<SaslAuthenticateResponse> {
    Some(SaslAuthenticateResponse::default().with_auth_bytes(message.into()))
}

pub fn refuse(reason: &str) -> Option<SaslAuthenticateResponse> {
    let refusal = SaslAuthenticateResponse::default().with_error_code(58);
    Some(refusal.with_error_message(Some(text(reason))))
}

fn welcome(socket: TcpStream, script: &Mutex<Script>) -> io::Result<()> {
    let Some(config) = script.lock().unwrap().tls.clone() else { return converse(socket, script) };
    let stream = accept_tls(config, socket)?;
    let mut record = script.lock().unwrap();
    record.names_asked_for.extend(stream.conn.server_name().map(str::to_owned));
    let chain = stream.conn.peer_certificates().unwrap_or_default();
    record.certificates_shown.extend(chain.first().cloned());
    record.resumed_sessions +=
        usize::from(stream.conn.handshake_kind() == Some(HandshakeKind::Resumed));
    drop(record);
    converse(stream, script)
}

fn converse(mut stream: impl Duplex, script: &Mutex<Script>) -> io::Result<()> {
    let mut due = Vec::new();
    loop {
        let request = Request::parse(read_frame(&mut stream)?).unwrap();
        let reply = script.lock().unwrap().answer(&request);
        if let Some(reply) = reply {
            due.extend(reply);
            stream.write_all(&std::mem::take(&mut due))?;
            stream.flush()?;
        } else if script.lock().unwrap().answers_acks_0 {
            due.extend(request.reply(&samples::produce_reply()));
        }
    }
}

fn body<R: Decodable + HeaderVersion>(request: &Request) -> R {
    let mut rest = request.frame.slice(4..);
    RequestHeader::decode(&mut rest, R::header_version(request.version)).unwrap();
    R::decode(&mut rest, request.version).unwrap()
}

impl Script {
    fn answer(&mut self, request: &Request) -> Option<Bytes> {
        if request.client_id != "weir" {
            self.forwarded.push(request.clone());
        }
        Some(match ApiKey::try_from(request.key).unwrap() {
            ApiKey::ApiVersions => {
                let mut versions = api_versions();
                let sasl = versions.api_keys.iter_mut().find(|api| api.api_key == 36).unwrap();
                sasl.max_version = if self.is_old { 0 } else { 2 };
                request.reply(&versions)
            }
            ApiKey::SaslHandshake => request.reply(&SaslHandshakeResponse::default()),
            ApiKey::SaslAuthenticate => {
                assert!(request.version == 0 || !self.is_old, "{request:?} is too new");
                let body: SaslAuthenticateRequest = body(request);
                let message = String::from_utf8(body.auth_bytes.to_vec()).unwrap();
                self.sasl_messages.push(message.clone());
                request.reply(&self.judge.as_ref()?(&message)?)
            }
            ApiKey::Metadata => {
                let node = |(id, host, port): &(i32, String, u16)| {
                    let node = MetadataResponseBroker::default().with_node_id((*id).into());
                    node.with_host(text(host)).with_port((*port).into())
                };
                let brokers = self.cluster.iter().map(node).collect();
                request.reply(&MetadataResponse::default().with_brokers(brokers))
            }
            ApiKey::Produce if body::<ProduceRequest>(request).acks == 0 => return None,
            ApiKey::Produce => request.reply(&samples::produce_reply()),
            ApiKey::Fetch => {
                fastrand::seed(0);
                request.reply(&samples::fetch_reply(1, self.fetch_reply_size))
            }
            other => panic!("the script has no answer to {other:?}"),
        })
    }
}
