//! Who a client is: by its certificate, or by a login at weir.
//!
//! `door` takes the first login, before a broker is dialled. `renewal` is a filter, which takes
//! later ones and ends the session. Both hand the client's messages to an `exchange`.

mod door;
mod exchange;
mod frames;
mod keys;
mod pace;
mod renewal;
mod signatures;
mod tokens;
pub(crate) mod users;

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;

pub(crate) use frames::Offer;
#[cfg(any(test, fuzzing))]
pub(crate) use keys::read_key_set;

use crate::admin::{Page, Report};
use crate::filters::{Feature, FilterSettings};
use crate::metrics::{CloseReason, Figure, Metrics, labels};
use crate::net::secrets::{Files, Live, Watcher};
use crate::registry::ConnectionMetrics;
use crate::session::filter::{Attached, Filter};
use crate::session::{Close, Shared};
use crate::wire::Api;
use exchange::Refusal;
use pace::Pace;
use renewal::Renewal;
use tokens::{Issuer, TokenSettings};
use users::Users;

/// However many clients send passwords, they take one core at most from those that have logged in.
const PASSWORDS_AT_ONCE: usize = 1;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Logins from the clients")]
pub(crate) struct AuthSettings {
    /// Take PLAIN and SCRAM logins from the users in this file, which `weir users add` writes
    #[arg(long, value_name = "FILE")]
    pub listen_users: Option<PathBuf>,

    #[command(flatten)]
    tokens: TokenSettings,
}

impl AuthSettings {
    /// Whether every client must log in.
    pub fn takes_logins(&self) -> bool {
        self.listen_users.is_some() || self.tokens.listen_oauth_jwks_url.is_some()
    }
}

labels! {
    Mechanism {
        Plain = "PLAIN",
        ScramSha256 = "SCRAM-SHA-256",
        ScramSha512 = "SCRAM-SHA-512",
        OauthBearer = "OAUTHBEARER",
    }
}

impl Mechanism {
    fn among(offered: &[Self], name: &[u8]) -> Option<Self> {
        offered.iter().copied().find(|mechanism| mechanism.label().as_bytes() == name)
    }
}

pub(crate) struct Authority {
    users: Option<Live<Arc<Users>>>,
    issuer: Option<Issuer>,
    has_tls: bool,
    pace: Pace,
    stretching: Arc<Semaphore>,
    /// By mechanism: refused, and accepted.
    logins: [[Figure; 2]; Mechanism::ALL.len()],
}

impl Authority {
    /// `None` if clients do not log in at weir.
    pub fn new(
        settings: &AuthSettings,
        has_tls: bool,
        is_on_loopback: bool,
        watcher: &mut Watcher,
    ) -> Result<Option<Arc<Self>>> {
        let issuer = Issuer::new(&settings.tokens, watcher)?;
        ensure!(
            issuer.is_none() || has_tls || is_on_loopback,
            "tokens would cross the network unencrypted: add --listen-cert, or listen on 127.0.0.1"
        );
        let users = settings.listen_users.clone().map(|path| {
            watcher.load("the users", move |files: &mut Files| {
                Users::parse(&files.read(&path)?).context(path.display().to_string()).map(Arc::new)
            })
        });
        let authority = Self {
            users: users.transpose()?,
            issuer,
            has_tls,
            pace: Pace::default(),
            stretching: Arc::new(Semaphore::new(PASSWORDS_AT_ONCE)),
            logins: Default::default(),
        };
        Ok(settings.takes_logins().then(|| Arc::new(authority)))
    }

    /// Has every connection look for its user whenever the file has changed.
    pub async fn follow_users(&self, shared: &Shared) -> Infallible {
        let Some(mut users) = self.users.clone() else { return std::future::pending().await };
        loop {
            users.changed().await;
            shared.ask_filters_again();
        }
    }

    fn users(&self) -> Arc<Users> {
        self.users.as_ref().map(Live::get).unwrap_or_default()
    }

    /// Whether nobody else can read what the client sends.
    fn is_private(&self, client: &ConnectionMetrics) -> bool {
        self.has_tls || client.peer.ip().to_canonical().is_loopback()
    }

    fn mechanisms(&self, is_private: bool) -> Vec<Mechanism> {
        let is_offered = |mechanism: &Mechanism| match mechanism {
            Mechanism::Plain => self.users.is_some() && is_private,
            Mechanism::ScramSha256 | Mechanism::ScramSha512 => self.users.is_some(),
            Mechanism::OauthBearer => self.issuer.is_some() && is_private,
        };
        Mechanism::ALL.into_iter().filter(is_offered).collect()
    }

    fn count(&self, mechanism: Mechanism, is_accepted: bool) {
        self.logins[mechanism as usize][usize::from(is_accepted)].add(1);
    }
}

impl Feature for Authority {
    fn configure(&self, _: &FilterSettings) {}
}

impl Filter for Authority {
    fn is_guard(&self) -> bool {
        true
    }

    fn wants(&self, _: Api) -> bool {
        true
    }

    fn wants_open_connections(&self) -> bool {
        true
    }

    fn attach(
        self: Arc<Self>,
        _: &Arc<Shared>,
        connection: &Arc<ConnectionMetrics>,
        _: Instant,
    ) -> Box<dyn Attached> {
        Box::new(Renewal::new(self, connection.clone()))
    }
}

impl Report for Authority {
    fn write_metrics(&self, page: &mut Page, _: &Metrics) {
        page.counter("weir_logins_total", "Logins of clients at weir, renewals included.");
        for mechanism in self.mechanisms(true) {
            for (outcome, count) in
                ["refused", "accepted"].iter().zip(&self.logins[mechanism as usize])
            {
                page.sample(&[("mechanism", mechanism.label()), ("outcome", outcome)], count.get());
            }
        }
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

impl From<Refusal> for Close {
    fn from(Refusal { why, user }: Refusal) -> Self {
        let user = user.map(|user| format!(" as {user}")).unwrap_or_default();
        refused(format!("the client's login{user} was refused: {why}"))
    }
}

fn refused(cause: impl Into<Cow<'static, str>>) -> Close {
    Close::new(CloseReason::ClientLogin, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scram_is_offered_where_others_could_listen() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let settings =
            AuthSettings { listen_users: Some(file.path().into()), ..Default::default() };
        let registry = Arc::new(crate::registry::Registry::default());
        let offers_plain = |has_tls, peer: &str| {
            let authority = Authority::new(&settings, has_tls, false, &mut Watcher::default());
            let authority = authority.unwrap().unwrap();
            let client =
                registry.register(peer.parse().unwrap(), 1, std::task::Waker::noop().clone());
            let offered = authority.mechanisms(authority.is_private(&client));
            assert!(offered.contains(&Mechanism::ScramSha256));
            offered.contains(&Mechanism::Plain)
        };
        assert!(offers_plain(false, "127.0.0.1:1") && offers_plain(true, "192.0.2.1:1"));
        assert!(!offers_plain(false, "192.0.2.1:1"));
    }
}
