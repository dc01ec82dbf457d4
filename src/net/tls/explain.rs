//! Turns a TLS failure into its likely cause and the fix.

use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error, InvalidMessage};

use super::{TlsError, timestamp};
use crate::net::secrets::printable;

pub(super) fn broker(error: &io::Error) -> TlsError {
    TlsError(match cause(error) {
        Some(Error::InvalidCertificate(CertificateError::NotValidForNameContext { expected, presented })) => format!(
            "has a certificate for {}, not for {}: use a name that it lists, or add --upstream-skip-name-check",
            names(presented),
            expected.to_str(),
        ),
        Some(Error::InvalidCertificate(problem)) => certificate(problem, "--upstream-ca"),
        Some(Error::AlertReceived(alert)) if is_about_a_certificate(*alert) => format!(
            "wants a client certificate that it trusts (TLS alert {alert:?}): \
             set --upstream-cert and --upstream-key to a current one from a CA in the broker's trust store"
        ),
        Some(Error::AlertReceived(AlertDescription::HandshakeFailure)) => {
            "refused the TLS handshake: it wants a client certificate (add --upstream-cert), \
             or has no ECDHE cipher suite with AES-GCM or ChaCha20 (enable one on the broker)"
                .to_owned()
        }
        Some(Error::AlertReceived(AlertDescription::ProtocolVersion) | Error::PeerIncompatible(_)) => {
            "shares no TLS version with weir: enable TLS 1.2 or 1.3 on it, and check --upstream-tls-min-version"
                .to_owned()
        }
        Some(Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            "does not answer in TLS: remove --upstream-tls, or use the broker's TLS port".to_owned()
        }
        // A plaintext broker reads the greeting as a request of some 350 MiB, and hangs up.
        None if is_hang_up(error) => "hung up on the TLS handshake, so it probably expects plaintext: \
             remove --upstream-tls, or use the broker's TLS port"
            .to_owned(),
        _ => other(error),
    })
}

pub(super) fn client(error: &io::Error) -> TlsError {
    TlsError(match cause(error) {
        Some(Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            "does not speak TLS: set security.protocol=SSL in the client, or remove --listen-cert"
                .to_owned()
        }
        Some(Error::NoCertificatesPresented) => {
            "sent no certificate: give the client one from a CA in --listen-client-ca".to_owned()
        }
        Some(Error::InvalidCertificate(problem)) => certificate(problem, "--listen-client-ca"),
        Some(Error::AlertReceived(alert)) if is_about_a_certificate(*alert) => format!(
            "refused weir's certificate (TLS alert {alert:?}): \
             the client must trust the CA of --listen-cert, which must list the name that the client dialled"
        ),
        _ => other(error),
    })
}

pub(super) fn web_server(error: &io::Error, ca_setting: &str) -> TlsError {
    TlsError(match cause(error) {
        Some(Error::InvalidCertificate(problem)) => certificate(problem, ca_setting),
        _ => other(error),
    })
}

/// In TLS 1.3 a client finishes its handshake before the server has judged its certificate, so a broker's refusal
/// arrives as the error of the first read.
pub(crate) fn explain_read_error(error: &io::Error) -> Option<TlsError> {
    matches!(cause(error), Some(Error::AlertReceived(_))).then(|| broker(error))
}

fn certificate(problem: &CertificateError, ca_setting: &str) -> String {
    let problem = match problem {
        // A bad signature is what a CA gives that was made again under its old name.
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            format!(
                "from a CA that weir does not trust: give that CA's certificate in {ca_setting}"
            )
        }
        CertificateError::ExpiredContext { not_after, .. } => {
            format!(
                "that expired at {}: renew it, or correct this machine's clock",
                date(*not_after)
            )
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("that is not valid until {}: check this machine's clock", date(*not_before))
        }
        CertificateError::NotValidForNameContext { expected, presented } => {
            format!(
                "for {}, not for {}: use a name that it lists",
                names(presented),
                expected.to_str()
            )
        }
        CertificateError::InvalidPurposeContext { required, .. } => {
            format!("that does not allow {required}: issue it again with that extended key usage")
        }
        other => format!(
            "that weir cannot accept ({}): it must be X.509 version 3, signed with SHA-256 or better, and not a CA's own",
            printable(&other.to_string())
        ),
    };
    format!("has a certificate {problem}")
}

fn other(error: &io::Error) -> String {
    if is_hang_up(error) {
        "hung up during the TLS handshake".to_owned()
    } else {
        format!("failed the TLS handshake: {}", printable(&error.to_string()))
    }
}

fn cause(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
    )
}

/// TLS stacks disagree on which of these fits which fault, so they all get the same advice.
fn is_about_a_certificate(alert: AlertDescription) -> bool {
    use AlertDescription::*;
    matches!(
        alert,
        BadCertificate
            | CertificateExpired
            | CertificateRequired
            | CertificateRevoked
            | CertificateUnknown
            | DecryptError
            | UnknownCA
            | UnsupportedCertificate
    )
}

/// rustls gives them as `DnsName("kafka-1")` and `IpAddress(10.0.0.1)`.
fn names(presented: &[String]) -> String {
    if presented.is_empty() {
        return "no host (it has no subjectAltName)".to_owned();
    }
    let bare = presented
        .iter()
        .map(|name| name.split_once('(').map_or("", |(_, rest)| rest).trim_matches(['"', ')']));
    printable(&bare.collect::<Vec<_>>().join(", "))
}

fn date(time: UnixTime) -> String {
    timestamp(SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
