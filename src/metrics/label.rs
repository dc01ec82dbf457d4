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

pub(crate) use labels;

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
        ClientLogin = "client_login",
        LoginFailed = "login_failed",
        Refused = "refused",
        Fault = "fault",
        Shutdown = "shutdown",
    }
}
