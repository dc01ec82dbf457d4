//! Tokens for OAUTHBEARER: from a file, or from an endpoint for a secret or an assertion.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hyper::Uri;

use super::assertion::{Assertion, AssertionSettings};
use super::endpoint::{Endpoint, JWT_BEARER};
use super::settings::first_given;
use super::tokens::{Token, Tokens};
use super::{Credentials, NameAndPassword};
use crate::net::secrets::{Live, Secret, Source, Watcher};
use crate::net::tls::WebTls;
use crate::net::tunnel::Tunnel;
use crate::net::web::Web;
use crate::sasl::oauthbearer;
use crate::setting::MayHoldSecret;

const CLIENT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct OauthSettings {
    /// An OAUTHBEARER token that another program keeps fresh; or set WEIR_UPSTREAM_OAUTH_TOKEN
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_token_file: Option<Source>,

    /// Get OAUTHBEARER tokens from this token endpoint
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

    /// Trust these CAs for the token endpoint (PEM, DER, PKCS#12 or JKS) instead of the system's
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_ca: Option<Source>,

    /// The password of a PKCS#12 or JKS --upstream-oauth-ca; or set WEIR_UPSTREAM_OAUTH_CA_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_ca_password_file: Option<Source>,

    /// How to ask the token endpoint [default: client-credentials]
    #[arg(long, value_name = "GRANT", ignore_case = true)]
    pub upstream_oauth_grant: Option<OauthGrant>,

    #[command(flatten)]
    pub assertion: AssertionSettings,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub(crate) enum OauthGrant {
    #[value(alias = "client_credentials")]
    ClientCredentials,
    JwtBearer,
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
            ("--upstream-oauth-grant", self.upstream_oauth_grant.is_some()),
        ])
        .or(self.assertion.first_given())
    }

    /// The credentials, and what to check if a broker refuses them.
    pub(super) fn credentials(
        &self,
        tunnel: &Arc<Tunnel>,
        watcher: &mut Watcher,
    ) -> Result<(Credentials, String)> {
        let expected = "has the issuer, audience and extensions that the broker expects";
        let Some(source) = self.upstream_oauth_token_file.clone() else {
            let asking = self.asking(tunnel, watcher)?;
            let advice = format!("check that the token from {} {expected}", asking.endpoint.name);
            let tokens = Tokens::new(async move || asking.issue().await)?;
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

    fn asking(&self, tunnel: &Arc<Tunnel>, watcher: &mut Watcher) -> Result<Asking> {
        let url = self.upstream_oauth_url.as_deref().context(
            "OAUTHBEARER needs a token: add --upstream-oauth-url or --upstream-oauth-token-file",
        )?;
        let url = parse_url(url)?;
        let is_bearer = self.upstream_oauth_grant == Some(OauthGrant::JwtBearer);
        let (proof, advice) = match self.assertion.load(watcher)? {
            Some(assertion) => {
                ensure!(
                    self.upstream_oauth_client_secret_file.is_none(),
                    "the OAuth client secret would go unused beside an assertion: remove one of them"
                );
                let id = self.upstream_oauth_client_id.clone();
                let id = watcher.load("the OAuth client id", move |files| {
                    id.as_ref().map(|id| files.secret(id)).transpose()
                })?;
                (
                    Proof::Assertion { assertion, id, is_bearer },
                    "check the assertion's key, its claims and the scope".to_owned(),
                )
            }
            None if is_bearer => bail!(
                "the jwt-bearer grant needs an assertion: add --upstream-oauth-assertion-key or --upstream-oauth-assertion-file"
            ),
            None => self.secret(watcher)?,
        };

        let grant = Some(if is_bearer { JWT_BEARER } else { "client_credentials" }.to_owned());
        let form = [
            ("grant_type", &grant),
            ("scope", &self.upstream_oauth_scope),
            ("audience", &self.upstream_oauth_audience),
        ];
        let form =
            form.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect();
        let (ca, password) = (&self.upstream_oauth_ca, &self.upstream_oauth_ca_password_file);
        let tls = WebTls::new(ca.clone(), password.clone(), "--upstream-oauth-ca", watcher)?;
        let web =
            Web { tls, tunnel: Some(tunnel.clone()), connect_deadline: Web::CONNECT_DEADLINE };
        Ok(Asking { endpoint: Endpoint::new(url, advice, web)?, form, proof })
    }

    fn secret(&self, watcher: &mut Watcher) -> Result<(Proof, String)> {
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
        Ok((Proof::Secret(client), advice))
    }
}

struct Asking {
    endpoint: Endpoint,
    form: Vec<(&'static str, String)>,
    proof: Proof,
}

enum Proof {
    Secret(Live<NameAndPassword>),
    /// It is the grant itself if `is_bearer` (KIP-1139), and else stands for a secret (KIP-1258).
    Assertion {
        assertion: Assertion,
        id: Live<Option<Secret>>,
        is_bearer: bool,
    },
}

impl Asking {
    async fn issue(&self) -> Result<Token> {
        let mut form =
            Vec::from_iter(self.form.iter().map(|(name, value)| (*name, value.as_str())));
        let (assertion, id, is_bearer) = match &self.proof {
            Proof::Secret(client) => {
                return Ok(self.endpoint.issue(&form, Some(client.get())).await?.0);
            }
            Proof::Assertion { assertion, id, is_bearer } => {
                (assertion.make()?, id.get(), *is_bearer)
            }
        };
        if is_bearer {
            form.push(("assertion", assertion.expose()));
        } else {
            form.extend([
                ("client_assertion_type", CLIENT_ASSERTION),
                ("client_assertion", assertion.expose()),
            ]);
        }
        form.extend(id.as_ref().map(|id| ("client_id", id.expose())));
        Ok(self.endpoint.issue(&form, None).await?.0)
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
