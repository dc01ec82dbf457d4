//! Reaches brokers through a SOCKS proxy, or at other addresses than their own.

use std::io;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use super::secrets::{Live, Secret, Source, Watcher};
use super::tcp;
use crate::address::{HostMaybePort, HostPort};
use crate::setting::MayHoldSecret;

const SOCKS_PORT: u16 = 1080;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Tunnels")]
pub(crate) struct TunnelSettings {
    /// Reach the brokers through a SOCKS5 proxy, such as `ssh -D`, which also resolves their names
    #[arg(long, value_name = "socks5://[USER@]HOST:PORT", add = MayHoldSecret(show_proxy))]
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
    Socks(HostPort, String),
}

pub(crate) struct Tunnel {
    map: Vec<Mapping>,
    proxy: Option<Proxy>,
}

struct Proxy {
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
        let (address, user) = proxy.unzip();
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
                    "the proxy's password needs a user: write --upstream-proxy socks5://USER@HOST:PORT"
                )
            }
        };
        Ok(Self { map, proxy: address.map(|address| Proxy { address, account }) })
    }

    /// A mapped address is local, so it is never reached through the proxy.
    pub async fn connect(&self, broker: &HostPort) -> Result<TcpStream, TunnelError> {
        if let Some(Mapping { local, .. }) = self.mapping(broker) {
            return tcp::connect(local)
                .await
                .map_err(|why| TunnelError::Mapped(local.clone(), why));
        }
        match &self.proxy {
            Some(proxy) => proxy.connect(broker).await,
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
        let target = (broker.host.as_str(), broker.port);
        let outcome = match &self.account {
            None => Socks5Stream::connect_with_socket(socket, target).await,
            Some((user, password)) => {
                let password = password.get();
                Socks5Stream::connect_with_password_and_socket(
                    socket,
                    target,
                    user,
                    password.expose(),
                )
                .await
            }
        };
        let failed = |error| TunnelError::Socks(self.address.clone(), explain(&error));
        outcome.map(Socks5Stream::into_inner).map_err(failed)
    }
}

fn explain(error: &tokio_socks::Error) -> String {
    use tokio_socks::Error::*;
    match error {
        NoAcceptableAuthMethods | AuthorizationRequired | UnknownAuthMethod => {
            "wants a login: write --upstream-proxy socks5://USER@HOST:PORT".to_owned()
        }
        PasswordAuthFailure(_) => "refused the login: check its user and password".to_owned(),
        InvalidResponseVersion => "does not speak SOCKS5: check --upstream-proxy".to_owned(),
        // This is all that `ssh -D` says of a name or port that fails at its end.
        Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            "hung up: check that it speaks SOCKS5, and can resolve and reach the broker".to_owned()
        }
        other => format!("could not reach it: {}", other.to_string().to_lowercase()),
    }
}

/// The user is hidden too, since people put a token or an escaped password in its place.
fn show_proxy(url: &str) -> Option<String> {
    let (address, user) = parse_proxy(url).ok()?;
    Some(format!("socks5://{}{address}", user.map_or("", |_| "[hidden]@")))
}

/// Returns the address and the user. clap must not run this: its errors quote the value.
pub(crate) fn parse_proxy(url: &str) -> Result<(HostPort, Option<String>)> {
    let form = "write --upstream-proxy as socks5://HOST:PORT, the only kind that weir supports";
    let (scheme, rest) = url.trim().trim_end_matches('/').split_once("://").context(form)?;
    ensure!(["socks5", "socks5h"].contains(&scheme.to_lowercase().as_str()), form);
    let (user, address) = rest.rsplit_once('@').map_or((None, rest), |(user, at)| (Some(user), at));
    ensure!(
        user.is_none_or(|user| !user.contains(':')),
        "--upstream-proxy holds a password: move it to --upstream-proxy-password-file \
         or WEIR_UPSTREAM_PROXY_PASSWORD"
    );
    let HostMaybePort { host, port } = address.parse().ok().context(form)?;
    Ok((HostPort { host, port: port.unwrap_or(SOCKS_PORT) }, user.map(str::to_owned)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_read_as_curl_takes_it() {
        for (url, address, user) in [
            ("socks5://localhost", "localhost:1080", None),
            ("SOCKS5H://[::1]:9/", "[::1]:9", None),
            ("socks5://me@corp@bastion:1", "bastion:1", Some("me@corp")),
        ] {
            let (read, name) = parse_proxy(url).unwrap();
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
