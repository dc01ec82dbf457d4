//! The issuer's public keys, fetched when they are first needed and again as they age.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hyper::{Request, Uri};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::warn;

use crate::lock::lock;
use crate::log_limit::LogLimit;
use crate::net::web::Web;

/// A key that the issuer has withdrawn is taken for this long at most, while the issuer answers.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// Clients choose the key ids that make weir ask.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);
const FETCH_DEADLINE: Duration = Duration::from_secs(5);

type KeySet = Vec<(Option<String>, DecodingKey)>;

pub(super) struct Keys {
    url: Uri,
    web: Web,
    /// With the time at which their fetch began.
    cached: Mutex<Option<(Instant, Arc<KeySet>)>>,
    /// When the last fetch began. It is locked during a fetch.
    last_fetch: tokio::sync::Mutex<Option<Instant>>,
    log: LogLimit<1>,
}

impl Keys {
    pub fn new(url: Uri, web: Web) -> Arc<Self> {
        let (cached, last_fetch, log) = Default::default();
        Arc::new(Self { url, web, cached, last_fetch, log })
    }

    /// The keys that a token with this key id may be signed with. `None` if weir has no key set.
    pub async fn find(self: &Arc<Self>, id: Option<&str>) -> Option<Vec<DecodingKey>> {
        let now = Instant::now();
        match self.cached(id) {
            Some((fetched, keys)) if !keys.is_empty() => {
                if now >= fetched + FRESH_FOR && self.last_fetch.try_lock().is_ok() {
                    // The old keys serve meanwhile, so an issuer's outage locks nobody out.
                    let this = self.clone();
                    tokio::spawn(async move { this.refresh(now).await });
                }
                Some(keys)
            }
            _ => {
                self.refresh(now).await;
                Some(self.cached(id)?.1)
            }
        }
    }

    fn cached(&self, id: Option<&str>) -> Option<(Instant, Vec<DecodingKey>)> {
        let (fetched, keys) = lock(&self.cached).clone()?;
        let fitting = keys.iter().filter(|(own, _)| id.is_none() || own.as_deref() == id);
        Some((fetched, fitting.map(|(_, key)| key.clone()).collect()))
    }

    /// Fetches the keys, unless a fetch has begun since they were `wanted`.
    async fn refresh(&self, wanted: Instant) {
        let mut last_fetch = self.last_fetch.lock().await;
        if let Some(last) = *last_fetch {
            if last >= wanted {
                return;
            }
            sleep_until(last + BETWEEN_FETCHES).await;
        }
        let began = *last_fetch.insert(Instant::now());
        let fetched = timeout(FETCH_DEADLINE, self.fetch()).await.context("did not answer in time");
        match fetched.flatten() {
            Ok(keys) => *lock(&self.cached) = Some((began, Arc::new(keys))),
            Err(error) if self.log.admit(began.into_std()).is_some() => {
                warn!("the server in --listen-oauth-jwks-url {error:#}");
            }
            Err(_) => {}
        }
    }

    async fn fetch(&self) -> Result<KeySet> {
        let reply = self.web.send(Request::get(&self.url).body(Bytes::new())?).await?;
        ensure!(reply.status().is_success(), "answered {}: check the address", reply.status());
        read_key_set(reply.body()).context("sent no key set: use the issuer's jwks_uri")
    }
}

/// A key of a kind that weir cannot use does not spoil the others.
pub(crate) fn read_key_set(json: &[u8]) -> Option<KeySet> {
    let set: Value = serde_json::from_slice(json).ok()?;
    let read = |key: &Value| {
        let key: Jwk = serde_json::from_value(key.clone()).ok()?;
        let is_for_signing =
            matches!(key.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let decoding = DecodingKey::from_jwk(&key).ok().filter(|_| is_for_signing)?;
        Some((key.common.key_id, decoding))
    };
    Some(set.get("keys")?.as_array()?.iter().filter_map(read).collect())
}
