//! Asks an OAuth token endpoint for a token, by any grant.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use hyper::{Request, Response, StatusCode, Uri};
use serde_json::Value;
use tracing::warn;

use super::NameAndPassword;
use super::tokens::Token;
use crate::net::secrets::{Secret, printable};
use crate::net::web::{self, Web};
use crate::sasl::oauthbearer;

pub(super) const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub(super) struct Endpoint {
    url: Uri,
    pub name: String,
    /// What to check when it refuses.
    advice: String,
    web: Web,
}

impl Endpoint {
    pub fn new(url: Uri, advice: String, web: Web) -> Result<Self> {
        let server = web::server(&url).context("the token endpoint's URL has no host")?;
        // The query is left out, since some services put a key there.
        let name = format!("{server}{}", url.path());
        if !web::is_encrypted(&url) && !server.is_loopback() {
            warn!(
                "the client secret goes to {name} unencrypted: use https in --upstream-oauth-url"
            );
        }
        Ok(Self { url, name, advice, web })
    }

    /// Gives the token, and the whole reply.
    pub async fn issue(
        &self,
        form: &[(&str, &str)],
        client: Option<NameAndPassword>,
    ) -> Result<(Token, Value)> {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        self.ask(form.into(), client)
            .await
            .map_err(|error| anyhow!("the token endpoint {} {error:#}", self.name))
    }

    async fn ask(&self, form: Bytes, client: Option<NameAndPassword>) -> Result<(Token, Value)> {
        let asked_at = SystemTime::now();
        // RFC 6749 has the two escaped, Kafka's clients send them as they are, and servers differ.
        let verbatim =
            client.as_ref().map(|it| format!("{}:{}", it.username.expose(), it.password.expose()));
        let escaped =
            client.as_ref().map(|it| format!("{}:{}", escape(&it.username), escape(&it.password)));
        let mut reply = self.post(&form, verbatim.as_deref()).await?;
        if is_refusal(reply.status()) && escaped != verbatim {
            reply = self.post(&form, escaped.as_deref()).await?;
        }

        let (status, body) =
            (reply.status(), serde_json::from_slice(reply.body()).unwrap_or(Value::Null));
        if status.is_success() {
            return Ok((read_token(&body, asked_at)?, body));
        }
        // The description is free text, which may quote the secret in any encoding.
        let code = body.get("error").and_then(Value::as_str).filter(|code| is_error_code(code));
        let scrub = |code| client.map_or_else(|| printable(code), |it| it.password.scrub(code));
        let code = code.map(|code| format!(" ({})", scrub(code))).unwrap_or_default();
        let advice = match status {
            status if is_refusal(status) => &self.advice,
            StatusCode::TOO_MANY_REQUESTS => "weir will try again",
            status if status.is_server_error() => "weir will try again",
            _ => "check --upstream-oauth-url",
        };
        bail!("answered {status}{code}: {advice}")
    }

    async fn post(&self, form: &Bytes, client: Option<&str>) -> Result<Response<Bytes>> {
        let mut request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        if let Some(client) = client {
            request =
                request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(client)));
        }
        self.web.send(request.body(form.clone())?).await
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
