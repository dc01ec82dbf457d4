//! The files that users give weir. No path that an input names is opened.

use crate::address::HostPort;
use crate::config::{Loaded, Settings};
use crate::net::secrets::Source;
use crate::net::tls::{EncryptedKey, pem_blocks};
use crate::net::{login, tunnel};
use crate::text;

/// The password in every sample.
const PASSWORD: &str = "hunter2";

/// A `--config` file, and through it the parser of every setting's value.
pub fn settings(input: &[u8]) {
    let Ok(loaded) = Loaded::from_toml(input) else { return };
    let Settings { cluster, server, flow, dial, .. } = &loaded.settings;
    for seed in cluster.seeds().iter().flatten() {
        assert_eq!(seed.to_string().parse::<HostPort>().as_ref(), Ok(seed));
    }
    let _ = flow.validate();
    let (proxy, url) = (&dial.tunnel.upstream_proxy, &dial.login.oauth.upstream_oauth_url);
    if let Some(proxy) = proxy {
        expect_no_password(&loaded, "upstream-proxy", proxy, tunnel::parse_proxy(proxy).err());
    }
    if let Some(url) = url {
        expect_no_password(&loaded, "upstream-oauth-url", url, login::parse_url(url).err());
    }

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
        assert!(advertise.address(1, Some(*port)).port > 0);
    }
}

/// An `--upstream-properties` file. No complaint about it may quote the password.
pub fn properties(input: &[u8]) {
    let said = Loaded::from_properties(input)
        .map_or_else(|error| format!("{error:#}"), |loaded| loaded.warnings().concat());
    // A complaint names its key, and the fuzzer can put the word there too.
    let is_in_a_key = |line: &str| line.split(['=', ':']).next().is_some_and(has_password);
    assert!(
        !has_password(&said) || text::decode(input).split(['\n', '\r']).any(is_in_a_key),
        "{said}"
    );
}

/// PEM, and the envelope of an encrypted key. What lies inside is for other crates to parse.
pub fn keys(input: &[u8]) {
    EncryptedKey::parse(input);
    for block in pem_blocks(&text::decode(input), &Source::fixed("keys", "")).iter().flatten() {
        EncryptedKey::parse(&block.der);
    }
}

/// If `url` has the password after a user name, neither `weir config` nor the error may show it.
fn expect_no_password(loaded: &Loaded, name: &str, url: &str, error: Option<anyhow::Error>) {
    let Some((before, after)) = url.split_once(&format!(":{PASSWORD}@")) else { return };
    let in_path = before.matches('/').count() > 2;
    if !in_path && !has_password(before) && !has_password(after) {
        let shown = loaded.effective().into_iter().find(|setting| setting.name == name);
        let said = format!("{:?} {error:?}", shown.map(|setting| setting.value));
        assert!(!has_password(&said), "{said}");
    }
}

fn has_password(text: &str) -> bool {
    text.to_lowercase().contains(PASSWORD)
}
