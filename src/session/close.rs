//! Why a connection ends. One value feeds both the log and the metric.

use std::borrow::Cow;
use std::fmt;

use crate::cluster::{Broker, ClusterError};
use crate::metrics::CloseReason;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Close {
    pub reason: CloseReason,
    /// Names the side, the cause and the fix. It never quotes a peer's bytes.
    pub cause: Cow<'static, str>,
}

impl Close {
    pub fn new(reason: CloseReason, cause: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, cause: cause.into() }
    }

    /// `what` is a sentence whose subject is the broker.
    pub fn bad_reply(broker: &Broker, what: impl fmt::Display) -> Self {
        Self::new(CloseReason::BadReply, format!("broker {} {what}", broker.address()))
    }
}

impl fmt::Display for Close {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl From<ClusterError> for Close {
    fn from(error: ClusterError) -> Self {
        let reason = match error {
            ClusterError::WrongCluster { .. } | ClusterError::OtherCluster { .. } => {
                CloseReason::WrongCluster
            }
            ClusterError::Unconfirmed => CloseReason::Rerouted,
            ClusterError::OutOfPorts { .. } => CloseReason::NoBrokerPort,
        };
        Self::new(reason, error.to_string())
    }
}
