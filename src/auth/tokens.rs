//! Checks the tokens that clients log in with.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use hyper::Uri;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{DecodingKey, Validation};
use serde_json::Value;

use super::keys::Keys;
use super::signatures;
use crate::net::secrets::{Source, Watcher};
use crate::net::tls::WebTls;
use crate::net::web::{self, Web};
use crate::registry::{Principal, Proof};
use crate::sasl::oauthbearer;

/// An issuer's clock may be this far ahead of weir's.
const CLOCK_SKEW_SECONDS: u64 = 30;
/// Keeps an issuer's claim from overflowing the clock.
const LONGEST_SESSION: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const LONGEST_NAME: usize = 1024;
const EXPIRED: &str = "the token has expired";
const FORGED: &str = "the token is not signed by one of the issuer's keys";

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct TokenSettings {
    /// Take OAUTHBEARER logins from clients, with tokens signed by the keys at this address
    #[arg(long, value_name = "URL")]
    pub listen_oauth_jwks_url: Option<Uri>,

    /// The issuer that those tokens must name
    #[arg(long, value_name = "ISSUER")]
    listen_oauth_issuer: Option<String>,

    /// The audience that they must name; repeatable, for any of several
    #[arg(long, value_name = "AUDIENCE", value_delimiter = ',')]
    listen_oauth_audience: Vec<String>,

    /// The claim that holds a client's principal
    #[arg(long, value_name = "CLAIM", default_value = "sub")]
    listen_oauth_claim: String,

    /// Trust these CAs for that address instead of the system's
    #[arg(long, value_name = "FILE")]
    listen_oauth_ca: Option<Source>,
}

pub(super) struct Issuer {
    keys: Arc<Keys>,
    name: String,
    audiences: Vec<String>,
    claim: String,
}

impl Issuer {
    /// `None` if clients do not log in with tokens. It sends nothing.
    pub fn new(settings: &TokenSettings, watcher: &mut Watcher) -> Result<Option<Self>> {
        let (name, audiences) = (&settings.listen_oauth_issuer, &settings.listen_oauth_audience);
        let Some(url) = settings.listen_oauth_jwks_url.clone() else {
            ensure!(
                name.is_none() && audiences.is_empty() && settings.listen_oauth_ca.is_none(),
                "the --listen-oauth settings need the issuer's keys: add --listen-oauth-jwks-url"
            );
            return Ok(None);
        };
        let server =
            web::server(&url).filter(|_| matches!(url.scheme_str(), Some("http" | "https")));
        let server =
            server.context("--listen-oauth-jwks-url is not a URL: write https://HOST/PATH")?;
        ensure!(
            web::is_encrypted(&url) || server.is_loopback(),
            "anyone on the way could replace the keys: use https in --listen-oauth-jwks-url"
        );
        let name = name.clone().context("tokens need their issuer: add --listen-oauth-issuer")?;
        ensure!(
            !audiences.is_empty(),
            "tokens for any other service would be taken too: add --listen-oauth-audience"
        );
        signatures::install();
        let tls =
            WebTls::new(settings.listen_oauth_ca.clone(), None, "--listen-oauth-ca", watcher)?;
        let web = Web { tls, tunnel: None, connect_deadline: Web::CONNECT_DEADLINE };
        let (audiences, claim) = (audiences.clone(), settings.listen_oauth_claim.clone());
        Ok(Some(Self { keys: Keys::new(url, web), name, audiences, claim }))
    }

    /// The error is for the client and the log, and quotes nothing of the token.
    pub async fn verify(&self, token: &str) -> Result<Principal, &'static str> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| "the token is not a signed JWT")?;
        let keys = self.keys.find(header.kid.as_deref()).await;
        let keys = keys.ok_or("weir cannot fetch the issuer's keys")?;

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.name]);
        validation.set_audience(&self.audiences);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW_SECONDS);
        let claims_by = |key: &DecodingKey| {
            let decoded = jsonwebtoken::decode::<Value>(token, key, &validation);
            decoded.map(|token| token.claims).map_err(|error| explain(error.kind()))
        };
        let claims = keys.iter().map(claims_by).find(|it| *it != Err(FORGED)).ok_or(FORGED)??;

        let left =
            oauthbearer::expiry(token).and_then(|at| at.duration_since(SystemTime::now()).ok());
        let expires = Instant::now() + left.ok_or(EXPIRED)?.min(LONGEST_SESSION);
        let name = claims.get(&self.claim).and_then(Value::as_str);
        let name = name.filter(|name| (1..=LONGEST_NAME).contains(&name.len()));
        let name = name.ok_or("the token has no name in the claim of --listen-oauth-claim")?;
        Ok(Principal { name: name.into(), proof: Proof::Token { expires } })
    }
}

fn explain(error: &ErrorKind) -> &'static str {
    match error {
        ErrorKind::ExpiredSignature => EXPIRED,
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidIssuer => "the token's issuer is not that of --listen-oauth-issuer",
        ErrorKind::InvalidAudience => "the token's audience is not that of --listen-oauth-audience",
        ErrorKind::MissingRequiredClaim(_) => "the token lacks its exp, iss or aud claim",
        _ => FORGED,
    }
}
