//! The files that users give weir. No path that an input names is opened.

use std::path::Path;

use crate::address::HostPort;
use crate::config::{Settings, properties::Properties};
use crate::net::login::LoginSettings;
use crate::net::secrets::{Source, decode_text};
use crate::net::tls::{EncryptedKey, UpstreamTlsSettings, pem_blocks};
use crate::net::{login, tunnel};

/// Stands in the samples where a password does.
const PASSWORD: &str = "hunter2";

/// A `--config` file, and through it the parser of every setting's value.
pub fn settings(input: &[u8]) {
    let Ok(Settings { cluster, server, flow, limits, dial, .. }) = Settings::from_toml(input)
    else {
        return;
    };
    for seed in cluster.seeds().iter().flatten() {
        assert_eq!(seed.to_string().parse::<HostPort>().as_ref(), Ok(seed));
    }
    if flow.validate().is_ok() {
        assert!(flow.request_marks().low < flow.request_marks().high);
    }
    limits.quota("batch-1-east");
    let _ = dial.tunnel.upstream_proxy.as_deref().map(tunnel::parse_proxy);
    let _ = dial.login.oauth.upstream_oauth_url.as_deref().map(login::parse_url);

    let (Ok(ports), Ok(advertise)) =
        (cluster.port_map(server.listen), cluster.advertise(server.listen))
    else {
        return;
    };
    let ports = Vec::from_iter(ports.all_ports());
    if let Ok(Some(admin)) = server.admin_listen(&ports) {
        assert_ne!(admin, server.listen);
    }
    for port in ports.first().into_iter().chain(ports.last()) {
        assert!(advertise.address(1, Some(*port)).is_some_and(|address| address.port > 0));
    }
}

/// An `--upstream-properties` file. No complaint about it may quote the password.
pub fn properties(input: &[u8]) {
    let read = || {
        let properties = Properties::parse(Path::new(""), input)?;
        properties.seeds()?;
        properties.apply(&mut UpstreamTlsSettings::default(), &mut LoginSettings::default())
    };
    let said = read().map_or_else(|error| format!("{error:#}"), |warnings| warnings.concat());
    // A complaint names its key, and the fuzzer can put the word there too.
    let is_in_a_key = |line: &str| line.split(['=', ':']).next().is_some_and(has_password);
    assert!(
        !has_password(&said) || decode_text(input).split(['\n', '\r']).any(is_in_a_key),
        "{said}"
    );
}

/// PEM, and the envelope of an encrypted key. What lies inside is for other crates to parse.
pub fn keys(input: &[u8]) {
    EncryptedKey::parse(input);
    for block in pem_blocks(&decode_text(input), &Source::fixed("keys", "")).iter().flatten() {
        assert!(block.der.len() < input.len());
        EncryptedKey::parse(&block.der);
    }
}

fn has_password(text: &str) -> bool {
    text.to_lowercase().contains(PASSWORD)
}
