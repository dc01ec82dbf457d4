//! From a broker's address to a connection that is ready for a client's requests.

use std::io;
use std::time::Duration;

use tokio::time::timeout;

use super::{CallError, Stream, tcp};
use crate::address::HostPort;
use crate::units;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct DialSettings {
    /// How long a broker may take to accept a connection
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = units::positive_duration)]
    pub connect_timeout: Duration,
}

/// Each is a sentence whose subject is the broker.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    #[error("cannot be reached: {0}")]
    Connect(#[from] io::Error),
    #[error("did not answer within {0:?}")]
    TimedOut(Duration),
    #[error(transparent)]
    Call(#[from] CallError),
}

#[derive(Debug)]
pub(crate) struct Dialled {
    pub stream: Stream,
    /// How long weir's login lasts, if it made one and that expires.
    pub login_lifetime: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Dialer {
    timeout: Duration,
}

impl Dialer {
    pub fn new(settings: &DialSettings) -> Self {
        Self { timeout: settings.connect_timeout }
    }

    /// Whether weir holds the credentials.
    pub fn logs_in(&self) -> bool {
        false
    }

    pub async fn dial(&self, broker: &HostPort) -> Result<Dialled, DialError> {
        self.in_time(async {
            Ok(Dialled { stream: Stream::Plain(tcp::connect(broker).await?), login_lifetime: None })
        })
        .await
    }

    /// Renews weir's login on a connection with nothing in flight, and returns its new lifetime.
    pub async fn log_in_again(
        &self,
        _stream: &mut Stream,
        _broker: &HostPort,
    ) -> Result<Option<Duration>, DialError> {
        Ok(None)
    }

    /// Gives an exchange with a broker the time that connecting has.
    pub async fn in_time<T>(
        &self,
        exchange: impl Future<Output = Result<T, DialError>>,
    ) -> Result<T, DialError> {
        timeout(self.timeout, exchange).await.unwrap_or(Err(DialError::TimedOut(self.timeout)))
    }
}
