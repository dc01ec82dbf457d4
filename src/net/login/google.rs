//! Tokens for Google's Managed Service for Apache Kafka, from Application Default Credentials.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use hyper::Request;
use serde_json::{Value, json};

use super::Credentials;
use super::assertion::{Signer, Template};
use super::endpoint::{Endpoint, JWT_BEARER, read_token};
use super::tokens::{Token, Tokens};
use crate::net::secrets::{Files, Secret, Source, Watcher, printable};
use crate::net::tls::{self, WebTls};
use crate::net::tunnel::Tunnel;
use crate::net::web::Web;
use crate::text;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const PRINCIPAL: &str = "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL";

enum Account {
    Service {
        email: String,
        signer: Box<Signer>,
        endpoint: Endpoint,
    },
    User {
        id: String,
        secret: Secret,
        refresh: Secret,
        endpoint: Endpoint,
    },
    /// That of the machine or pod, which its metadata server holds.
    Attached(Web),
}

pub(super) fn credentials(
    tunnel: &Arc<Tunnel>,
    watcher: &mut Watcher,
) -> Result<(Credentials, String)> {
    let tls = WebTls::new(None, None, "SSL_CERT_FILE", watcher)?;
    let web = Web { tls, tunnel: Some(tunnel.clone()), connect_deadline: Web::CONNECT_DEADLINE };
    let gcloud =
        || Some(env::home_dir()?.join(".config/gcloud/application_default_credentials.json"));
    let file = (variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from))
        .or_else(|| gcloud().filter(|path| path.exists()));
    let account = watcher.load("Google's credentials", move |files| {
        Ok(Arc::new(match &file {
            Some(path) => {
                Account::read(&files.read(path)?, &web).context(path.display().to_string())?
            }
            None => Account::Attached(Web { tunnel: None, ..web.clone() }),
        }))
    })?;
    let tokens = Tokens::new(async move || account.get().issue().await)?;
    Ok((
        Credentials::Issued(tokens),
        "check that the account has roles/managedkafka.client".to_owned(),
    ))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Account {
    fn read(bytes: &[u8], web: &Web) -> Result<Self> {
        let file: Value = serde_json::from_str(&text::decode(bytes)).context("it is not JSON")?;
        let field = |name: &str| file[name].as_str().with_context(|| format!("it has no {name}"));
        let url = field("token_uri").unwrap_or(TOKEN_URL);
        let endpoint = |advice: &str| {
            Endpoint::new(
                url.parse().context("its token_uri is no URL")?,
                advice.to_owned(),
                web.clone(),
            )
        };
        Ok(match field("type")? {
            "service_account" => {
                let (email, pem) = (
                    field("client_email")?,
                    Source::fixed("its private_key", field("private_key")?),
                );
                let key =
                    tls::read_key(&mut Files::default(), &pem, None, "download the key again")?;
                let mut template = Template::default();
                template
                    .header
                    .extend(field("private_key_id").ok().map(|id| ("kid".into(), id.into())));
                let claims = [("iss", email), ("aud", url), ("scope", SCOPE)];
                template.payload.extend(claims.map(|(claim, value)| (claim.into(), value.into())));
                let signer = Box::new(Signer::new(&key, template, None)?);
                Self::Service {
                    email: email.to_owned(),
                    signer,
                    endpoint: endpoint("check that the service account still has this key")?,
                }
            }
            "authorized_user" => Self::User {
                id: field("client_id")?.to_owned(),
                secret: Secret::new(field("client_secret")?),
                refresh: Secret::new(field("refresh_token")?),
                endpoint: endpoint("run `gcloud auth application-default login`")?,
            },
            other => bail!(
                "weir cannot use credentials of the type {}: use a service account or gcloud's login, \
                 or have another program write the token to --upstream-oauth-token-file",
                printable(other)
            ),
        })
    }

    async fn issue(&self) -> Result<Token> {
        let (access, email) = match self {
            Self::Service { email, signer, endpoint } => {
                let assertion = signer.sign()?;
                let form = [("grant_type", JWT_BEARER), ("assertion", assertion.expose())];
                (endpoint.issue(&form, None).await?.0, Some(email.clone()))
            }
            Self::User { id, secret, refresh, endpoint } => {
                let form = [("grant_type", "refresh_token"), ("client_id", id), ("client_secret", secret.expose()), ("refresh_token", refresh.expose())];
                let (access, reply) = endpoint.issue(&form, None).await?;
                (access, email_in(&reply))
            }
            Self::Attached(web) => attached(web).await.map_err(|error| {
                anyhow!("GOOGLE_APPLICATION_CREDENTIALS is not set, and Google's metadata server {error:#}")
            })?,
        };
        let principal = variable(PRINCIPAL).or(email);
        wrap(
            access,
            &principal
                .with_context(|| format!("the account has no email address: set {PRINCIPAL}"))?,
        )
    }
}

async fn attached(web: &Web) -> Result<(Token, Option<String>)> {
    let host =
        variable("GCE_METADATA_HOST").unwrap_or_else(|| "metadata.google.internal".to_owned());
    let get = async |what: &str| {
        let url =
            format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/{what}");
        let reply = web
            .send(Request::get(url).header("Metadata-Flavor", "Google").body(Bytes::new())?)
            .await?;
        ensure!(
            reply.status().is_success(),
            "answered {}: attach a service account",
            reply.status()
        );
        Ok(reply.into_body())
    };
    let asked_at = SystemTime::now();
    let access =
        read_token(&serde_json::from_slice(&get("token").await?).unwrap_or_default(), asked_at)?;
    Ok((access, Some(text::decode(&get("email").await?).trim().to_owned())))
}

fn email_in(reply: &Value) -> Option<String> {
    let claims =
        BASE64_URL_SAFE_NO_PAD.decode(reply["id_token"].as_str()?.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["email"].as_str()?.to_owned())
}

/// The brokers want the shape of a JWT, with the access token in the place of its signature.
fn wrap(access: Token, principal: &str) -> Result<Token> {
    let seconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let expires = seconds(access.expires.context("Google's token does not say how long it lasts")?);
    let header = json!({"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"});
    let claims = json!({"iss": "Google", "sub": principal, "scope": "kafka", "iat": seconds(SystemTime::now()), "exp": expires});
    let parts = [&header.to_string(), &claims.to_string(), access.text.expose()];
    Ok(Token {
        text: Secret::new(&parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")),
        ..access
    })
}
