//! Reaches brokers through a proxy, or at other addresses than their own.

use std::io;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpStream;

use super::secrets::{Live, Secret, Source, Watcher};
use super::{proxy, tcp};
use crate::address::{HostMaybePort, HostPort};
use crate::setting::MayHoldSecret;

/// curl's default, for both kinds.
const PROXY_PORT: u16 = 1080;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Tunnels")]
pub(crate) struct TunnelSettings {
    /// Reach the brokers through a socks5:// or http:// proxy, such as `ssh -D`, which also resolves their names
    #[arg(long, value_name = "SCHEME://[USER@]HOST:PORT", add = MayHoldSecret(show_proxy))]
    pub upstream_proxy: Option<String>,

    /// The password of that proxy's user; or set WEIR_UPSTREAM_PROXY_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_proxy_password_file: Option<Source>,

    /// Reach one broker at another address, keeping its own name for TLS; repeatable
    #[arg(long, value_name = "BROKER:PORT=LOCAL:PORT", value_delimiter = ',')]
    pub upstream_map: Vec<Mapping>,
}

#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    broker: HostPort,
    local: HostPort,
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write BROKER:PORT=LOCAL:PORT";
        let side = |text: &str| {
            let HostMaybePort { host, port } = text.parse()?;
            Ok::<_, String>(HostPort { host, port: port.ok_or(form)? })
        };
        let (broker, local) = text.split_once('=').ok_or(form)?;
        Ok(Self { broker: side(broker)?, local: side(local)? })
    }
}

/// Worded to follow the broker's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TunnelError {
    #[error("cannot be reached: {0}")]
    Direct(io::Error),
    #[error(
        "is mapped to {0}, which cannot be reached ({1}): start the tunnel, or correct --upstream-map"
    )]
    Mapped(HostPort, io::Error),
    #[error(
        "lies behind the proxy {0}, which cannot be reached ({1}): start it, or correct --upstream-proxy"
    )]
    ProxyDown(HostPort, io::Error),
    #[error("lies behind the proxy {0}, which {1}")]
    Refused(HostPort, String),
}

pub(crate) struct Tunnel {
    map: Vec<Mapping>,
    proxy: Option<Proxy>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scheme {
    Socks,
    Http,
}

struct Proxy {
    scheme: Scheme,
    address: HostPort,
    account: Option<(String, Live<Secret>)>,
}

impl Tunnel {
    pub fn new(settings: &TunnelSettings, watcher: &mut Watcher) -> Result<Self> {
        let map = settings.upstream_map.clone();
        for (index, Mapping { broker, .. }) in map.iter().enumerate() {
            let is_repeated = map[..index].iter().any(|earlier| earlier.is_for(broker));
            ensure!(!is_repeated, "--upstream-map names {broker} twice: remove one");
        }
        let proxy = settings.upstream_proxy.as_deref().map(parse_proxy).transpose()?;
        let (place, user) = proxy.map(|(scheme, address, user)| ((scheme, address), user)).unzip();
        let account = match (user.flatten(), settings.upstream_proxy_password_file.clone()) {
            (None, None) => None,
            (Some(user), Some(source)) => Some((
                user,
                watcher.load("the proxy's password", move |files| files.secret(&source))?,
            )),
            (Some(_), None) => bail!(
                "the proxy's user needs a password: add --upstream-proxy-password-file, \
                 or set WEIR_UPSTREAM_PROXY_PASSWORD"
            ),
            (None, Some(_)) => {
                bail!(
                    "the proxy's password needs a user: write --upstream-proxy SCHEME://USER@HOST:PORT"
                )
            }
        };
        Ok(Self { map, proxy: place.map(|(scheme, address)| Proxy { scheme, address, account }) })
    }

    /// A mapped address is local, so it is never reached through the proxy.
    pub async fn connect(&self, broker: &HostPort) -> Result<TcpStream, TunnelError> {
        if let Some(Mapping { local, .. }) = self.mapping(broker) {
            return tcp::connect(local)
                .await
                .map_err(|why| TunnelError::Mapped(local.clone(), why));
        }
        match &self.proxy {
            Some(proxy) => Box::pin(proxy.connect(broker)).await,
            None => tcp::connect(broker).await.map_err(TunnelError::Direct),
        }
    }

    /// What a broker has failed to do when [`Self::connect`] takes too long.
    pub fn awaited(&self, broker: &HostPort) -> &'static str {
        match (self.mapping(broker), &self.proxy) {
            (Some(_), _) => "answer at its --upstream-map address",
            (None, Some(_)) => "answer through --upstream-proxy",
            (None, None) => "answer",
        }
    }

    pub fn is_direct(&self, broker: &HostPort) -> bool {
        self.mapping(broker).is_none() && self.proxy.is_none()
    }

    fn mapping(&self, broker: &HostPort) -> Option<&Mapping> {
        self.map.iter().find(|mapping| mapping.is_for(broker))
    }
}

impl Mapping {
    fn is_for(&self, broker: &HostPort) -> bool {
        self.broker.port == broker.port && self.broker.host.eq_ignore_ascii_case(&broker.host)
    }
}

impl Proxy {
    async fn connect(&self, broker: &HostPort) -> Result<TcpStream, TunnelError> {
        let socket = tcp::connect(&self.address).await;
        let socket = socket.map_err(|why| TunnelError::ProxyDown(self.address.clone(), why))?;
        let account = self.account.as_ref().map(|(user, password)| (user, password.get()));
        let account = account.as_ref().map(|(user, password)| (user.as_str(), password.expose()));
        let outcome = match self.scheme {
            Scheme::Socks => proxy::socks(socket, broker, account, "--upstream-proxy").await,
            Scheme::Http => {
                proxy::http(socket, broker, account.and_then(proxy::basic), "--upstream-proxy")
                    .await
            }
        };
        outcome.map_err(|why| TunnelError::Refused(self.address.clone(), why))
    }
}

/// The user is hidden too, since people put a token or an escaped password in its place.
fn show_proxy(url: &str) -> Option<String> {
    let (scheme, address, user) = parse_proxy(url).ok()?;
    let scheme = if scheme == Scheme::Http { "http" } else { "socks5" };
    Some(format!("{scheme}://{}{address}", user.map_or("", |_| "[hidden]@")))
}

/// The last part is the user. clap must not run this: its errors quote the value.
pub(crate) fn parse_proxy(url: &str) -> Result<(Scheme, HostPort, Option<String>)> {
    let form = "write --upstream-proxy as socks5://HOST:PORT or http://HOST:PORT";
    let (scheme, rest) = url.trim().trim_end_matches('/').split_once("://").context(form)?;
    let scheme = match scheme.to_lowercase().as_str() {
        "socks5" | "socks5h" => Scheme::Socks,
        "http" => Scheme::Http,
        _ => bail!(form),
    };
    let (user, address) = rest.rsplit_once('@').map_or((None, rest), |(user, at)| (Some(user), at));
    ensure!(
        user.is_none_or(|user| !user.contains(':')),
        "--upstream-proxy holds a password: move it to --upstream-proxy-password-file \
         or WEIR_UPSTREAM_PROXY_PASSWORD"
    );
    let HostMaybePort { host, port } = address.parse().ok().context(form)?;
    Ok((scheme, HostPort { host, port: port.unwrap_or(PROXY_PORT) }, user.map(str::to_owned)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_read_as_curl_takes_it() {
        for (url, address, user) in [
            ("socks5://localhost", "localhost:1080", None),
            ("http://squid:3128/", "squid:3128", None),
            ("SOCKS5H://[::1]:9/", "[::1]:9", None),
            ("socks5://me@corp@bastion:1", "bastion:1", Some("me@corp")),
        ] {
            let (_, read, name) = parse_proxy(url).unwrap();
            assert_eq!((read.to_string().as_str(), name.as_deref()), (address, user));
        }
    }

    #[test]
    fn a_wrong_proxy_is_not_quoted() {
        for url in ["socks5://me:hunter2@host", "http://me:hunter2@host", "socks5://me:hunter2"] {
            let error = format!("{:#}", parse_proxy(url).unwrap_err());
            assert!(error.contains("--upstream-proxy") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_mapping_needs_both_ports() {
        let mapping: Mapping = "Kafka-1:9093 = [::1]:1".parse().unwrap();
        assert!(mapping.is_for(&"kafka-1:9093".parse().unwrap()));
        assert!(!mapping.is_for(&"kafka-1:9094".parse().unwrap()));
        for wrong in ["a:1", "a=b:1", "a:1=b", "a:1=2"] {
            assert!(wrong.parse::<Mapping>().is_err(), "{wrong}");
        }
    }
}
