//! Tokens for OAUTHBEARER: from a file, or from an endpoint by the client credentials grant.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use hyper::{Request, Response, StatusCode, Uri};
use serde_json::Value;
use tracing::warn;

use super::settings::first_given;
use super::tokens::{Token, Tokens};
use super::{Credentials, NameAndPassword};
use crate::net::secrets::{Live, Secret, Source, Watcher};
use crate::net::tls::WebTls;
use crate::net::tunnel::Tunnel;
use crate::net::web::{self, Web};
use crate::sasl::oauthbearer;
use crate::setting::MayHoldSecret;

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct OauthSettings {
    /// An OAUTHBEARER token that another program keeps fresh; or set WEIR_UPSTREAM_OAUTH_TOKEN
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_token_file: Option<Source>,

    /// Get OAUTHBEARER tokens from this token endpoint, with client credentials
    #[arg(long, value_name = "URL", add = MayHoldSecret(show_url))]
    pub upstream_oauth_url: Option<String>,

    /// The client id at the token endpoint
    #[arg(long, value_name = "ID", value_parser = Source::flag("--upstream-oauth-client-id"))]
    pub upstream_oauth_client_id: Option<Source>,

    /// Its secret; or set WEIR_UPSTREAM_OAUTH_CLIENT_SECRET
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_client_secret_file: Option<Source>,

    /// The scopes to ask for, separated by spaces
    #[arg(long, value_name = "SCOPES")]
    pub upstream_oauth_scope: Option<String>,

    /// The audience to ask for
    #[arg(long, value_name = "AUDIENCE")]
    pub upstream_oauth_audience: Option<String>,

    /// Trust these CAs for the token endpoint (PEM, DER or PKCS#12) instead of the system's
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_ca: Option<Source>,

    /// The password of a PKCS#12 --upstream-oauth-ca; or set WEIR_UPSTREAM_OAUTH_CA_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_ca_password_file: Option<Source>,
}

impl OauthSettings {
    pub(super) fn first_given(&self) -> Option<&'static str> {
        first_given([("the OAuth token", self.upstream_oauth_token_file.is_some())])
            .or(self.first_for_an_endpoint())
    }

    fn first_for_an_endpoint(&self) -> Option<&'static str> {
        first_given([
            ("--upstream-oauth-url", self.upstream_oauth_url.is_some()),
            ("--upstream-oauth-client-id", self.upstream_oauth_client_id.is_some()),
            ("the OAuth client secret", self.upstream_oauth_client_secret_file.is_some()),
            ("--upstream-oauth-scope", self.upstream_oauth_scope.is_some()),
            ("--upstream-oauth-audience", self.upstream_oauth_audience.is_some()),
            ("--upstream-oauth-ca", self.upstream_oauth_ca.is_some()),
        ])
    }

    /// The credentials, and what to check if a broker refuses them.
    pub(super) fn credentials(
        &self,
        tunnel: &Arc<Tunnel>,
        watcher: &mut Watcher,
    ) -> Result<(Credentials, String)> {
        let expected = "has the issuer, audience and extensions that the broker expects";
        let Some(source) = self.upstream_oauth_token_file.clone() else {
            let endpoint = self.endpoint(tunnel, watcher)?;
            let advice = format!("check that the token from {} {expected}", endpoint.name);
            let tokens = Tokens::new(async move || endpoint.issue().await)?;
            return Ok((Credentials::Issued(tokens), advice));
        };
        if let Some(setting) = self.first_for_an_endpoint() {
            bail!("{setting} would go unused beside the token from {source}: remove one of them");
        }
        let advice = format!("check that the token from {source} {expected}");
        let token = watcher.load("the upstream token", move |files| {
            let text = Secret::new(files.only_line(&source)?.expose().trim());
            ensure!(
                oauthbearer::is_token(text.expose()),
                "{source} must hold the bare token alone"
            );
            Ok(Token { expires: oauthbearer::expiry(text.expose()), text })
        })?;
        Ok((Credentials::TokenFile(token), advice))
    }

    fn endpoint(&self, tunnel: &Arc<Tunnel>, watcher: &mut Watcher) -> Result<Endpoint> {
        let url = self.upstream_oauth_url.as_deref().context(
            "OAUTHBEARER needs a token: add --upstream-oauth-url or --upstream-oauth-token-file",
        )?;
        let url = parse_url(url)?;
        let server = web::server(&url).context("--upstream-oauth-url has no host")?;
        // The query is left out, since some services put a key there.
        let name = format!("{server}{}", url.path());
        if !web::is_encrypted(&url) && !server.is_loopback() {
            warn!(
                "the client secret goes to {name} unencrypted: use https in --upstream-oauth-url"
            );
        }

        let id = self.upstream_oauth_client_id.clone();
        let id =
            id.context("the token endpoint needs a client id: add --upstream-oauth-client-id")?;
        let secret = self.upstream_oauth_client_secret_file.clone().context(
            "the token endpoint needs a client secret: add --upstream-oauth-client-secret-file, \
             or set WEIR_UPSTREAM_OAUTH_CLIENT_SECRET",
        )?;
        let advice =
            format!("check the client id from {id}, the secret from {secret} and the scope");
        let client = watcher.load("the OAuth client secret", move |files| {
            Ok(NameAndPassword { username: files.secret(&id)?, password: files.secret(&secret)? })
        })?;

        let optional =
            [("scope", &self.upstream_oauth_scope), ("audience", &self.upstream_oauth_audience)];
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(optional.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))))
            .finish();
        let (ca, password) = (&self.upstream_oauth_ca, &self.upstream_oauth_ca_password_file);
        let tls = WebTls::new(ca.clone(), password.clone(), "--upstream-oauth-ca", watcher)?;
        let web =
            Web { tls, tunnel: Some(tunnel.clone()), connect_deadline: Web::CONNECT_DEADLINE };
        Ok(Endpoint { url, name, client, form: form.into(), advice, web })
    }
}

/// Leaves out the query, where some services put a key.
fn show_url(text: &str) -> Option<String> {
    let url = parse_url(text).ok()?;
    let query = url.query().map_or("", |_| "?[hidden]");
    Some(format!("{}://{}{}{query}", url.scheme()?, url.authority()?, url.path()))
}

/// clap must not run this: its errors quote the value, which may have a password in it.
pub(crate) fn parse_url(text: &str) -> Result<Uri> {
    let url = text.trim().parse::<Uri>().ok();
    let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let url = url.context("--upstream-oauth-url is not a URL: write https://HOST/PATH")?;
    // In `https://user:pass/word@host`, the parser takes `user:pass` for a host and a port.
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let has_port = url.host().is_some_and(|host| host != authority);
    let has_password = has_port && (url.port().is_none() || url.path().contains('@'));
    ensure!(
        !authority.contains('@') && !has_password,
        "--upstream-oauth-url holds credentials: move them to --upstream-oauth-client-id and \
         --upstream-oauth-client-secret-file"
    );
    Ok(url)
}

struct Endpoint {
    url: Uri,
    name: String,
    client: Live<NameAndPassword>,
    form: Bytes,
    advice: String,
    web: Web,
}

impl Endpoint {
    async fn issue(&self) -> Result<Token> {
        self.ask().await.map_err(|error| anyhow!("the token endpoint {} {error:#}", self.name))
    }

    async fn ask(&self) -> Result<Token> {
        let NameAndPassword { username: id, password: secret } = self.client.get();
        let asked_at = SystemTime::now();
        // RFC 6749 has the two escaped, Kafka's clients send them as they are, and servers differ.
        let verbatim = format!("{}:{}", id.expose(), secret.expose());
        let escaped = format!("{}:{}", escape(&id), escape(&secret));
        let mut reply = self.post(&verbatim).await?;
        if is_refusal(reply.status()) && escaped != verbatim {
            reply = self.post(&escaped).await?;
        }

        let (status, body) =
            (reply.status(), serde_json::from_slice(reply.body()).unwrap_or(Value::Null));
        if status.is_success() {
            return read_token(&body, asked_at);
        }
        // The description is free text, which may quote the secret in any encoding.
        let code = body.get("error").and_then(Value::as_str).filter(|code| is_error_code(code));
        let code = code.map(|code| format!(" ({})", secret.scrub(code))).unwrap_or_default();
        let advice = match status {
            status if is_refusal(status) => &self.advice,
            StatusCode::TOO_MANY_REQUESTS => "weir will try again",
            status if status.is_server_error() => "weir will try again",
            _ => "check --upstream-oauth-url",
        };
        bail!("answered {status}{code}: {advice}")
    }

    async fn post(&self, client: &str) -> Result<Response<Bytes>> {
        let request = Request::post(&self.url)
            .header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(client)))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        self.web.send(request.body(self.form.clone())?).await
    }
}

fn is_refusal(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

fn is_error_code(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn escape(text: &Secret) -> String {
    form_urlencoded::byte_serialize(text.expose().as_bytes()).collect()
}

pub(crate) fn read_token(reply: &Value, asked_at: SystemTime) -> Result<Token> {
    let text = reply.get("access_token").and_then(Value::as_str);
    let text = text.filter(|text| oauthbearer::is_token(text));
    let text = text.context("answered without an access_token: check --upstream-oauth-url")?;
    // Microsoft's older endpoint sends the number as a string.
    let seconds =
        reply.get("expires_in").and_then(|n| n.as_f64().or_else(|| n.as_str()?.parse().ok()));
    let lifetime = seconds.filter(|&n| n > 0.0).and_then(|n| Duration::try_from_secs_f64(n).ok());
    // A lifetime is better than a date, as it needs no agreement between two clocks.
    let expires = lifetime.and_then(|lifetime| asked_at.checked_add(lifetime));
    Ok(Token { text: Secret::new(text), expires: expires.or_else(|| oauthbearer::expiry(text)) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_lifetime_comes_from_the_reply_or_else_the_token() {
        // Its claims are {"exp":90}.
        let jwt = "e30.eyJleHAiOjkwfQ.";
        for (reply, seconds) in [
            (json!({"access_token": jwt, "expires_in": 60}), Some(60)),
            (json!({"access_token": jwt, "expires_in": "60"}), Some(60)),
            (json!({"access_token": jwt, "expires_in": 1e300}), Some(90)),
            (json!({"access_token": jwt}), Some(90)),
            (json!({"access_token": "opaque", "expires_in": 0}), None),
        ] {
            let expires = read_token(&reply, SystemTime::UNIX_EPOCH).unwrap().expires;
            assert_eq!(expires, seconds.map(|n| SystemTime::UNIX_EPOCH + Duration::from_secs(n)));
        }
    }

    #[test]
    fn a_token_that_would_end_its_field_is_not_taken() {
        for reply in
            [json!({"access_token": "a\u{1}admin=true"}), json!({"id_token": "a"}), json!([])]
        {
            assert!(read_token(&reply, SystemTime::UNIX_EPOCH).is_err(), "{reply}");
        }
    }
}
