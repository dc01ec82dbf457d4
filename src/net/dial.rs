//! From a broker's address to a connection that is ready for a client's requests.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::{debug, warn};

use super::login::{Authenticator, Grant, LoginError, LoginSettings};
use super::secrets::Watcher;
use super::tls::{TlsError, UpstreamTls, UpstreamTlsSettings};
use super::tunnel::{Tunnel, TunnelError, TunnelSettings};
use super::{CallError, Stream, tcp};
use crate::address::HostPort;
use crate::metrics::Certificates;
use crate::units;

/// A second login queues behind acks=0 requests and the throttling that they earn, and giving up
/// on it would lose them.
const LOGIN_AGAIN_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct DialSettings {
    /// How long a broker may take to accept a connection, with its TLS handshake and login
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = units::positive_duration)]
    pub connect_timeout: Duration,
    #[command(flatten)]
    pub tls: UpstreamTlsSettings,
    #[command(flatten)]
    pub login: LoginSettings,
    #[command(flatten)]
    pub tunnel: TunnelSettings,
}

/// Each is a sentence whose subject is the broker.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    #[error(transparent)]
    Connect(#[from] TunnelError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Login(LoginError),
    /// What it was waited for to do, and for how long.
    #[error("did not {0} within {time}", time = humantime::format_duration(*.1))]
    TimedOut(&'static str, Duration),
    #[error(transparent)]
    Call(#[from] CallError),
}

impl From<LoginError> for DialError {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Call(error) => Self::Call(error),
            error => Self::Login(error),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Dialled {
    pub stream: Stream,
    pub grant: Grant,
}

pub(crate) struct Dialer {
    timeout: Duration,
    socket_buffer: Option<usize>,
    tunnel: Arc<Tunnel>,
    tls: Option<UpstreamTls>,
    login: Option<Authenticator>,
}

impl Dialer {
    /// Reads the certificates and secrets. It sends nothing.
    pub fn new(
        settings: &DialSettings,
        seeds: &[HostPort],
        socket_buffer: Option<usize>,
        expiries: &Certificates,
        watcher: &mut Watcher,
    ) -> Result<Self> {
        let tunnel = Arc::new(Tunnel::new(&settings.tunnel, watcher)?);
        let tls = UpstreamTls::new(&settings.tls, expiries, watcher)?;
        let login = Authenticator::new(&settings.login, seeds, &tunnel, watcher)?;
        if tls.is_none()
            && login.as_ref().is_some_and(Authenticator::can_be_replayed)
            && !seeds.iter().all(HostPort::is_loopback)
        {
            warn!("weir's credentials go to the brokers unencrypted: add --upstream-tls");
        }
        Ok(Self { timeout: settings.connect_timeout, socket_buffer, tunnel, tls, login })
    }

    /// Whether weir holds the credentials.
    pub fn logs_in(&self) -> bool {
        self.login.is_some()
    }

    pub fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Whether weir itself resolves the broker's name and connects to it.
    pub fn is_direct(&self, broker: &HostPort) -> bool {
        self.tunnel.is_direct(broker)
    }

    /// The first step of [`Self::dial`] alone.
    pub async fn connect_only(&self, broker: &HostPort) -> Result<(), DialError> {
        let late = DialError::TimedOut(self.tunnel.awaited(broker), self.timeout);
        timeout(self.timeout, self.tunnel.connect(broker)).await.map_err(|_| late)??;
        Ok(())
    }

    pub async fn dial(&self, broker: &HostPort) -> Result<Dialled, DialError> {
        self.await_credentials().await?;
        let deadline = Instant::now() + self.timeout;
        let late = |what| DialError::TimedOut(what, self.timeout);

        let socket = timeout_at(deadline, self.tunnel.connect(broker)).await;
        let socket = socket.map_err(|_| late(self.tunnel.awaited(broker)))??;
        if let Some(bytes) = self.socket_buffer {
            tcp::cap_buffers(&socket, bytes);
        }
        let mut stream = match &self.tls {
            Some(tls) => {
                let was_announced = tls.announces(&broker.host);
                let stream =
                    timeout_at(deadline, Box::pin(tls.connect(&broker.host, socket))).await;
                if matches!(stream, Ok(Err(_))) && was_announced && !tls.announces(&broker.host) {
                    return Box::pin(self.dial(broker)).await;
                }
                Stream::Tls(Box::new(stream.map_err(|_| late("finish the TLS handshake"))??))
            }
            None => Stream::Plain(socket),
        };
        let mut grant = Grant::unlimited();
        if let Some(login) = &self.login {
            let outcome =
                timeout_at(deadline, Box::pin(login.first(&mut stream, &broker.host))).await;
            grant = outcome.map_err(|_| late("answer the login"))??;
        }
        Ok(Dialled { stream, grant })
    }

    /// Renews weir's login on a connection with nothing in flight, or replaces that connection.
    pub async fn log_in_again(
        &self,
        stream: &mut Stream,
        broker: &HostPort,
    ) -> Result<Grant, DialError> {
        let Some(login) = &self.login else { return Ok(Grant::unlimited()) };
        self.await_credentials().await?;
        let outcome = timeout(LOGIN_AGAIN_DEADLINE, login.again(stream, &broker.host)).await;
        let late = DialError::TimedOut("answer a second login", LOGIN_AGAIN_DEADLINE);
        let grant = match outcome.map_err(|_| late)? {
            // A rotated API key is another principal, and so is each session of an AWS role. The
            // broker has read all that came before its refusal, so a new connection loses nothing.
            Err(LoginError::NewIdentity) => {
                let dialled = self.dial(broker).await?;
                *stream = dialled.stream;
                dialled.grant
            }
            grant => grant?,
        };
        debug!(%broker, lifetime_seconds = grant.lifetime.map(|time| time.as_secs()), "logged in again");
        Ok(grant)
    }

    /// Gives an exchange with a broker the time that connecting has.
    pub async fn in_time<T>(
        &self,
        exchange: impl Future<Output = Result<T, DialError>>,
    ) -> Result<T, DialError> {
        let late = DialError::TimedOut("answer", self.timeout);
        timeout(self.timeout, exchange).await.unwrap_or(Err(late))
    }

    /// A token has a deadline of its own, so that a slow issuer is not blamed on a broker.
    async fn await_credentials(&self) -> Result<(), LoginError> {
        match &self.login {
            Some(login) => Box::pin(login.has_credentials()).await,
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dialer").finish_non_exhaustive()
    }
}
