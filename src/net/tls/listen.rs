//! weir as a TLS server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustls::ServerConfig;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::material::{Identity, Password, Trust};
use super::{RecordSocket, TlsError, TlsStream, explain, provider};
use crate::metrics::Certificates;
use crate::net::secrets::{Files, Live, Source, Watcher};
use crate::wire::{Foreign, LENGTH_BYTES};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "TLS from the clients")]
pub(crate) struct ListenTlsSettings {
    /// Speak TLS to clients, with this certificate (PEM, DER or PKCS#12)
    #[arg(long, value_name = "FILE")]
    pub listen_cert: Option<Source>,

    /// Its private key, unless --listen-cert holds that too
    #[arg(long, value_name = "FILE")]
    pub listen_key: Option<Source>,

    /// The password of that key or PKCS#12 file; or set WEIR_LISTEN_KEY_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub listen_key_password_file: Option<Source>,

    /// Admit only clients with a certificate from one of these CAs (PEM or DER)
    #[arg(long, value_name = "FILE")]
    pub listen_client_ca: Option<Source>,
}

impl ListenTlsSettings {
    fn load(
        &self,
        cert: &Source,
        files: &mut Files,
        in_use: &Certificates,
    ) -> Result<Arc<ServerConfig>> {
        let source = self.listen_key_password_file.as_ref();
        let password = Password { source, if_missing: "add --listen-key-password-file" };
        let identity = Identity::load(files, cert, self.listen_key.as_ref(), &password, None)?;
        let mut expiries = vec![("listen-cert", identity.expires)];

        let clients = match &self.listen_client_ca {
            Some(ca) => {
                let trust = Trust::load(files, ca, &Password::NONE)?;
                expiries.push(("listen-client-ca", trust.expires));
                WebPkiClientVerifier::builder_with_provider(trust.roots, provider()).build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(identity.resolver);
        // A resumed session would let a client in after its certificate has expired.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        in_use.note(expiries);
        Ok(Arc::new(config))
    }
}

/// Starts TLS on connections from clients.
#[derive(Debug)]
pub(crate) struct ListenTls(Live<Arc<ServerConfig>>);

impl ListenTls {
    /// `None` if the clients speak plaintext.
    pub fn new(
        settings: &ListenTlsSettings,
        in_use: &Certificates,
        watcher: &mut Watcher,
    ) -> Result<Option<Self>> {
        let Some(cert) = settings.listen_cert.clone() else {
            ensure!(
                settings.listen_key.is_none(),
                "--listen-key needs its certificate: add --listen-cert"
            );
            ensure!(
                settings.listen_client_ca.is_none(),
                "--listen-client-ca needs TLS: add --listen-cert"
            );
            return Ok(None);
        };
        let (settings, in_use) = (settings.clone(), in_use.clone());
        let load = move |files: &mut Files| settings.load(&cert, files, &in_use);
        Ok(Some(Self(watcher.load("the listener's certificates", load)?)))
    }

    /// `None` if the client left without sending a byte.
    pub async fn accept(&self, socket: TcpStream) -> Result<Option<TlsStream>, TlsError> {
        let handshake = async {
            let mut start = [0; LENGTH_BYTES];
            if socket.peek(&mut start).await.unwrap_or(0) == 0 {
                return Ok(None);
            }
            if let Some(foreign) = Foreign::recognise(start).filter(|&it| it != Foreign::Tls) {
                return Err(TlsError(foreign.advice()));
            }
            let stream = TlsAcceptor::from(self.0.get()).accept(RecordSocket::new(socket)).await;
            Ok(Some(stream.map_err(|error| explain::client(&error))?.into()))
        };
        let late = |_| {
            TlsError(format!(
                "did not finish the TLS handshake within {}s",
                HANDSHAKE_DEADLINE.as_secs()
            ))
        };
        timeout(HANDSHAKE_DEADLINE, handshake).await.map_err(late)?
    }
}
