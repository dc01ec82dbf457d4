//! The values that labels take. Their spellings are a promise to dashboards.

macro_rules! labels {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $label:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($(#[$about])* $variant,)*
        }

        impl $name {
            pub const ALL: [Self; [$($label),*].len()] = [$(Self::$variant),*];

            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)*
                }
            }
        }
    };
}

labels! {
    /// Why weir is not reading a socket.
    Pause {
        RequestsInFlight = "requests_in_flight",
        BytesInFlight = "bytes_in_flight",
        ProduceBudget = "produce_budget",
        /// The client is `background`, and its broker has no capacity to spare.
        Background = "background",
        Memory = "memory",
        BrokerNotReading = "broker_not_reading",
        ClientNotReading = "client_not_reading",
        RateLimit = "rate_limit",
        ConnectionLimit = "connection_limit",
        /// The client starts producers or connections faster than it may.
        ChurnLimit = "churn_limit",
        /// An injected fault holds its traffic.
        Fault = "fault",
        Login = "login",
        /// weir is finishing the requests in flight, and will then close the connection.
        Closing = "closing",
    }
}

labels! {
    /// Why a connection ended.
    CloseReason {
        ClientClosed = "client_closed",
        BrokerClosed = "broker_closed",
        BadRequest = "bad_request",
        RequestTooLarge = "request_too_large",
        RequestDeadline = "request_deadline",
        BadReply = "bad_reply",
        BrokerUnreachable = "broker_unreachable",
        WrongCluster = "wrong_cluster",
        TooManyConnections = "too_many_connections",
        ConnectionLimit = "connection_limit",
        NoBrokerPort = "no_broker_port",
        Rerouted = "rerouted",
        ClientHandshake = "client_handshake",
        LoginFailed = "login_failed",
        Refused = "refused",
        Fault = "fault",
        Shutdown = "shutdown",
    }
}

/// One of a connection's two peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Broker,
}

const LONGEST_LABEL: usize = 128;

/// A stranger's text, made short and harmless for logs, labels and terminals.
pub(crate) fn printable(bytes: &[u8]) -> Box<str> {
    let text = String::from_utf8_lossy(bytes.get(..LONGEST_LABEL).unwrap_or(bytes));
    let is_harmless = |c: char| c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    text.chars().map(|c| if is_harmless(c) { c } else { char::REPLACEMENT_CHARACTER }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_text_loses_its_controls_and_its_length() {
        assert_eq!(&*printable("café\n\x1b[2J\u{202e}".as_bytes()), "café��[2J�");
        assert_eq!(&*printable(b"\xff"), "�");
        assert_eq!(printable(&[b'a'; 5000]).len(), LONGEST_LABEL);
    }
}
