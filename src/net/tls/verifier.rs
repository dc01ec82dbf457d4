//! Decides whether a broker's certificate is trusted. Chains are webpki's to check.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

use super::Certificate;

#[derive(Debug)]
pub(super) struct BrokerVerifier {
    pub chains: Arc<WebPkiServerVerifier>,
    /// The certificates in the user's trust store.
    pub known: Vec<CertificateDer<'static>>,
    pub checks_name: bool,
}

impl BrokerVerifier {
    /// A certificate that is itself in the trust store needs no chain, and may be marked as a CA's,
    /// as one from `openssl req -x509` is.
    fn is_trusted_itself(&self, certificate: &CertificateDer<'_>, now: UnixTime) -> bool {
        let now = UNIX_EPOCH + Duration::from_secs(now.as_secs());
        self.known.contains(certificate)
            && Certificate::read(certificate).is_ok_and(|it| it.lifetime().contains(&now))
    }
}

impl ServerCertVerifier for BrokerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verdict = if self.is_trusted_itself(certificate, now) {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
        } else {
            self.chains
                .verify_server_cert(certificate, intermediates, name, ocsp_response, now)
                .map(drop)
        };
        match verdict {
            // The name is checked last, so this error means that the chain and the dates are good.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
    use rustls::RootCertStore;

    use super::*;

    fn self_signed() -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["kafka".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().into()
    }

    #[test]
    fn a_certificate_in_the_store_is_trusted_only_as_itself_by_its_name_and_in_its_time() {
        let (own, mut roots) = (self_signed(), RootCertStore::empty());
        roots.add(own.clone()).unwrap();
        let chains =
            WebPkiServerVerifier::builder_with_provider(roots.into(), super::super::provider());
        let verifier = BrokerVerifier {
            chains: chains.build().unwrap(),
            known: vec![own.clone()],
            checks_name: true,
        };
        let passes = |certificate, name: &'static str, now| {
            verifier
                .verify_server_cert(certificate, &[], &name.try_into().unwrap(), &[], now)
                .is_ok()
        };
        let (now, lookalike) = (UnixTime::now(), self_signed());
        assert!(passes(&own, "kafka", now));
        assert!(!passes(&own, "other", now));
        assert!(!passes(&lookalike, "kafka", now));
        for seconds in [0, 1 << 37] {
            assert!(!passes(
                &own,
                "kafka",
                UnixTime::since_unix_epoch(Duration::from_secs(seconds))
            ));
        }
    }
}
