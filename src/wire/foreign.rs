//! Recognises a peer that does not speak Kafka, whose first bytes read as a huge length.

use super::LENGTH_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Foreign {
    Tls,
    Http,
    /// The header that a load balancer puts first, in version 1 or 2.
    ProxyProtocol,
    /// A protocol that needs no advice but its name.
    Named(&'static str),
    Text,
}

impl Foreign {
    /// Recognises the bytes that stand where a frame's length should. Each reads as over 200 MiB.
    pub fn recognise(start: [u8; LENGTH_BYTES]) -> Option<Self> {
        let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        Some(match &start {
            [0x15 | 0x16, 0x03, 0x00..=0x04, _] => Self::Tls,
            b"GET " | b"HEAD" | b"POST" | b"PUT " | b"DELE" | b"OPTI" | b"CONN" | b"PATC"
            | b"TRAC" | b"PRI " | b"HTTP" => Self::Http,
            b"PROX" | b"\r\n\r\n" => Self::ProxyProtocol,
            b"SSH-" => Self::Named("SSH"),
            b"AMQP" => Self::Named("AMQP"),
            b"JRMI" => Self::Named("JMX (Java RMI)"),
            [b'*', b'1'..=b'9', b'\r', b'\n'] => Self::Named("Redis"),
            b"ruok" | b"srvr" | b"stat" | b"mntr" => Self::Named("ZooKeeper"),
            [first, ..] if first.is_ascii_graphic() && start.iter().all(is_text) => Self::Text,
            _ => return None,
        })
    }

    /// The cause and the fix, as a sentence whose subject is the client.
    pub fn advice(self) -> String {
        match self {
            Self::Tls => "began a TLS handshake, but this port is plaintext: \
                 turn TLS off in the client, or give weir a certificate with --listen-cert"
                .into(),
            Self::Http => {
                "sent HTTP to a Kafka port: health and metrics are on --admin-listen".into()
            }
            Self::ProxyProtocol => "sent a PROXY protocol header: \
                 add its address to --listen-proxy-protocol, or turn that off in the load balancer"
                .into(),
            Self::Named(name) => {
                format!("speaks {name}, not Kafka's protocol: check the port that it dials")
            }
            Self::Text => "sent text, not Kafka's protocol: check the port that it dials".into(),
        }
    }
}
