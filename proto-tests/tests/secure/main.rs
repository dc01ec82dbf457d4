//! TLS and SASL on the application's behalf: against Apache Kafka, and then against scripted peers
//! for what Kafka cannot be made to do.

mod kafka {
    mod access;
    mod check;
    mod expiry;
    mod key_forms;
    mod logins;
    mod refusals;
    mod sni;
    mod stage;
}

/// Clients' files as people have them, on a cluster of their own.
mod setups {
    mod files;
    mod kerberos;
    mod stage;
}

mod scripted {
    mod aws;
    mod balancer;
    mod deadlines;
    mod delivery;
    mod door;
    mod google;
    mod listener;
    mod login;
    mod memory;
    mod rotation;
    mod settings;
    mod tokens;
    mod tunnels;
}

mod parts {
    pub mod assertions;
    pub mod broker;
    pub mod checks;
    pub mod client;
    pub mod http;
    pub mod issuer;
    pub mod kdc;
    pub mod keys;
    pub mod proxy;
    pub mod server;
    pub mod users;
}
