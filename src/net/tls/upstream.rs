//! weir as a TLS client.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, ClientConfig, SupportedProtocolVersion};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::material::{Identity, Password, Trust, system_roots};
use super::resumption::Sessions;
use super::verifier::BrokerVerifier;
use super::{RecordSocket, TlsError, TlsStream, explain, provider};
use crate::metrics::Certificates;
use crate::net::secrets::{Files, Live, Source, Watcher};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "TLS to the brokers")]
pub(crate) struct UpstreamTlsSettings {
    /// Speak TLS to the brokers, checking each one's name and certificate
    #[arg(long)]
    pub upstream_tls: bool,

    /// Trust these CAs (PEM, DER, PKCS#12 or JKS) instead of the system's
    #[arg(long, value_name = "FILE")]
    pub upstream_ca: Option<Source>,

    /// The password of a PKCS#12 or JKS --upstream-ca; or set WEIR_UPSTREAM_CA_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_ca_password_file: Option<Source>,

    /// The client certificate that weir shows the brokers (PEM, DER, PKCS#12 or JKS)
    #[arg(long, value_name = "FILE")]
    pub upstream_cert: Option<Source>,

    /// Its private key, unless --upstream-cert holds that too
    #[arg(long, value_name = "FILE")]
    pub upstream_key: Option<Source>,

    /// The password of that key or store; or set WEIR_UPSTREAM_KEY_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_key_password_file: Option<Source>,

    /// The password of the key in a JKS store, if it is not the store's; or set WEIR_UPSTREAM_KEY_ENTRY_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_key_entry_password_file: Option<Source>,

    /// Accept any broker certificate from --upstream-ca, whichever name it is for
    #[arg(long)]
    pub upstream_skip_name_check: bool,

    /// The oldest version of TLS to use; 1.2 if not set
    #[arg(long, value_name = "VERSION")]
    pub upstream_tls_min_version: Option<TlsVersion>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub(crate) enum TlsVersion {
    #[value(name = "1.2")]
    V1_2,
    #[value(name = "1.3")]
    V1_3,
}

impl UpstreamTlsSettings {
    fn check(&self) -> Result<()> {
        let details = [
            ("--upstream-ca", self.upstream_ca.is_some()),
            ("--upstream-cert", self.upstream_cert.is_some()),
            ("--upstream-skip-name-check", self.upstream_skip_name_check),
            ("--upstream-tls-min-version", self.upstream_tls_min_version.is_some()),
        ];
        if let Some((flag, _)) = details.iter().find(|(_, given)| *given && !self.upstream_tls) {
            bail!("{flag} has no effect without TLS: add --upstream-tls");
        }
        ensure!(
            self.upstream_key.is_none() || self.upstream_cert.is_some(),
            "--upstream-key needs its certificate: add --upstream-cert"
        );
        ensure!(
            !self.upstream_skip_name_check || self.upstream_ca.is_some(),
            "without the name check, anyone with a certificate from a public CA could pose as a broker: remove \
             --upstream-skip-name-check (or the empty ssl.endpoint.identification.algorithm), or add --upstream-ca"
        );
        Ok(())
    }

    fn load(&self, files: &mut Files, in_use: &Certificates) -> Result<Arc<ClientConfig>> {
        let mut expiries = Vec::new();
        let (roots, known) = match &self.upstream_ca {
            Some(ca) => {
                let source = self.upstream_ca_password_file.as_ref();
                let trust = Trust::load(
                    files,
                    ca,
                    &Password { source, if_missing: "add --upstream-ca-password-file" },
                )?;
                expiries.push(("upstream-ca", trust.expires));
                (trust.roots, trust.certificates)
            }
            None => (system_roots(), Vec::new()),
        };
        ensure!(
            !roots.is_empty(),
            "this system has no CA certificates: install them, or add --upstream-ca"
        );

        let versions: &[&SupportedProtocolVersion] = match self.upstream_tls_min_version {
            Some(TlsVersion::V1_3) => &[&rustls::version::TLS13],
            Some(TlsVersion::V1_2) | None => rustls::ALL_VERSIONS,
        };
        let verifier = BrokerVerifier {
            chains: WebPkiServerVerifier::builder_with_provider(roots, provider()).build()?,
            known,
            checks_name: !self.upstream_skip_name_check,
        };
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &self.upstream_cert {
            Some(cert) => {
                let source = self.upstream_key_password_file.as_ref();
                let password = Password { source, if_missing: "add --upstream-key-password-file" };
                let (key, entry_password) =
                    (&self.upstream_key, &self.upstream_key_entry_password_file);
                let identity =
                    Identity::load(files, cert, key.as_ref(), &password, entry_password.as_ref())?;
                expiries.push(("upstream-cert", identity.expires));
                builder.with_client_cert_resolver(identity.resolver)
            }
            None => builder.with_no_client_auth(),
        };
        in_use.note(expiries);
        Ok(Arc::new(config))
    }
}

/// Starts TLS on connections to brokers.
pub(crate) struct UpstreamTls {
    config: Live<Arc<ClientConfig>>,
    sessions: Sessions,
    /// Java refuses a name with an underscore as SNI, but a load balancer may route by one.
    refuses_odd_names: AtomicBool,
}

impl UpstreamTls {
    /// `None` if the brokers speak plaintext.
    pub fn new(
        settings: &UpstreamTlsSettings,
        in_use: &Certificates,
        watcher: &mut Watcher,
    ) -> Result<Option<Self>> {
        settings.check()?;
        if !settings.upstream_tls {
            return Ok(None);
        }
        let (settings, in_use) = (settings.clone(), in_use.clone());
        let load = move |files: &mut Files| settings.load(files, &in_use);
        let config = watcher.load("the upstream certificates", load)?;
        Ok(Some(Self { config, sessions: Sessions::default(), refuses_odd_names: false.into() }))
    }

    /// `host` is the broker's own name, wherever `socket` leads.
    pub async fn connect(&self, host: &str, socket: TcpStream) -> Result<TlsStream, TlsError> {
        let mut config = Arc::unwrap_or_clone(self.config.get());
        config.enable_sni = self.announces(host);
        config.resumption = self.sessions.current(Instant::now());
        handshake(config.into(), host, socket).await.map_err(|error| {
            let refusal = rustls::Error::AlertReceived(AlertDescription::IllegalParameter);
            if is_odd(host) && explain::cause(&error) == Some(&refusal) {
                self.refuses_odd_names.store(true, Relaxed);
            }
            explain::broker(&error)
        })
    }

    /// Whether the next handshake gives this name by SNI.
    pub fn announces(&self, host: &str) -> bool {
        !(is_odd(host) && self.refuses_odd_names.load(Relaxed))
    }
}

fn is_odd(host: &str) -> bool {
    host.contains('_')
}

/// Starts TLS on connections to token endpoints and AWS, which the brokers' CA has no say over.
#[derive(Clone)]
pub(crate) struct WebTls {
    config: Live<Arc<ClientConfig>>,
    /// The setting that changes which CAs are trusted.
    ca_setting: &'static str,
}

impl WebTls {
    pub fn new(
        ca: Option<Source>,
        password: Option<Source>,
        ca_setting: &'static str,
        watcher: &mut Watcher,
    ) -> Result<Self> {
        let config = watcher.load("the CAs for fetching credentials", move |files| {
            let if_missing = "add --upstream-oauth-ca-password-file";
            let roots = match &ca {
                Some(ca) => {
                    Trust::load(files, ca, &Password { source: password.as_ref(), if_missing })?
                        .roots
                }
                None => system_roots(),
            };
            let builder = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?;
            Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
        })?;
        Ok(Self { config, ca_setting })
    }

    pub async fn connect(&self, host: &str, socket: TcpStream) -> Result<TlsStream, TlsError> {
        handshake(self.config.get(), host, socket)
            .await
            .map_err(|error| explain::web_server(&error, self.ca_setting))
    }
}

async fn handshake(
    config: Arc<ClientConfig>,
    host: &str,
    socket: TcpStream,
) -> io::Result<TlsStream> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    Ok(TlsConnector::from(config).connect(name, RecordSocket::new(socket)).await?.into())
}
