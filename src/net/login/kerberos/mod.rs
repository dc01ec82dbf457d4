//! Kerberos (`GSSAPI`) with no system library.
//!
//! `files` and `realms` read what MIT's tools write, `tickets` gets tickets from the KDCs, and
//! `gss` shows one to a broker. The ciphers are picky-krb's.

mod crypto;
mod der;
mod files;
mod gss;
mod messages;
mod realms;
#[cfg(test)]
mod tests;
mod tickets;

use std::env;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use self::realms::Realms;
use self::tickets::{Origin, Tickets};
use super::LoginError;
use super::conversation::Conversation;
use super::settings::{KerberosSettings, Mechanism};
use crate::java_options;
use crate::net::secrets::{Watcher, printable};
use crate::net::tunnel::Tunnel;

/// Such as `kafka/broker-1@EXAMPLE.COM`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Principal {
    parts: Vec<String>,
    realm: String,
}

impl Principal {
    /// The service of the KDC of `realm` that gives tickets for the realm `to`.
    fn ticket_granter(to: &str, realm: &str) -> Self {
        Self { parts: vec!["krbtgt".to_owned(), to.to_owned()], realm: realm.to_owned() }
    }

    /// A user may leave out the realm.
    fn is_called(&self, name: &str) -> bool {
        name == self.to_string() || name == self.parts.join("/")
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&format!("{}@{}", self.parts.join("/"), self.realm)))
    }
}

pub(super) struct Kerberos {
    tickets: Arc<Tickets>,
    service: String,
}

impl Kerberos {
    pub fn new(
        settings: &KerberosSettings,
        tunnel: &Arc<Tunnel>,
        watcher: &mut Watcher,
    ) -> Result<Self> {
        let config = (settings.upstream_kerberos_config.clone())
            .or_else(|| java_options::file("java.security.krb5.conf"))
            .or_else(|| env::split_paths(&env::var_os("KRB5_CONFIG")?).next())
            .unwrap_or_else(|| "/etc/krb5.conf".into());
        let realms = watcher.load("the Kerberos realms", move |files| {
            Realms::read(&config, files).map(Arc::new).context("check --upstream-kerberos-config")
        })?;

        let name = settings.upstream_kerberos_principal.clone();
        let origin =
            match (settings.upstream_kerberos_keytab.clone(), &settings.upstream_kerberos_cache) {
                (Some(path), None) => watcher.load("the keytab", move |files| {
                    let keys = files::keytab(&files.read(&path)?, name.as_deref());
                    keys.map(|(client, keys)| Origin::Keys(client, keys))
                        .context(path.display().to_string())
                })?,
                (None, cache) => {
                    let path = cache_file(cache.clone())?;
                    watcher.load("the ticket cache", move |files| {
                        let bytes = files
                            .read(&path)
                            .context("run kinit, or add --upstream-kerberos-keytab")?;
                        let ticket = files::ticket_cache(&bytes, name.as_deref());
                        ticket.map(Origin::Cache).context(path.display().to_string())
                    })?
                }
                (Some(_), Some(_)) => {
                    bail!("--upstream-kerberos-cache would go unused beside a keytab: remove one")
                }
            };
        let service =
            settings.upstream_kerberos_service.clone().unwrap_or_else(|| "kafka".to_owned());
        Ok(Self { tickets: Tickets::new(origin, realms, tunnel.clone()), service })
    }

    pub async fn log_in(
        &self,
        broker: &mut Conversation<'_>,
        host: &str,
    ) -> Result<(), LoginError> {
        let failed = |error: anyhow::Error| LoginError::Kerberos(format!("{error:#}"));
        let parts = vec![self.service.clone(), host.trim_end_matches('.').to_lowercase()];
        broker.choose(Mechanism::Gssapi).await?;
        let ticket = self.tickets.for_service(parts).await.map_err(failed)?;
        let advice = format!(
            "check that the broker's keytab has the current key of {}, and its clock",
            ticket.server
        );
        let verdict = async {
            let (opening, message) = gss::Opening::new(&ticket).map_err(failed)?;
            let reply = broker.ask(&message, None, &advice).await?;
            let context = opening.verify_broker(&reply).map_err(failed)?;
            let offer = broker.ask(&[], None, &advice).await?;
            broker.ask(&context.decline_protection(&offer).map_err(failed)?, None, &advice).await
        };
        let verdict = verdict.await.map(drop);
        if matches!(verdict, Err(LoginError::Refused { .. })) {
            self.tickets.doubt(&ticket).await;
        }
        verdict
    }
}

fn cache_file(given: Option<PathBuf>) -> Result<PathBuf> {
    let usual = || format!("/tmp/krb5cc_{}", rustix::process::getuid().as_raw()).into();
    let name = given.or_else(|| env::var_os("KRB5CCNAME").map(Into::into)).unwrap_or_else(usual);
    let Some((kind, path)) =
        name.to_str().filter(|it| !it.starts_with('/')).and_then(|it| it.split_once(':'))
    else {
        return Ok(name);
    };
    ensure!(
        kind.eq_ignore_ascii_case("FILE"),
        "weir cannot read a {kind} ticket cache: run `kinit -c FILE:PATH`, and add --upstream-kerberos-cache PATH"
    );
    Ok(path.into())
}
