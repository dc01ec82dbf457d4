//! A signed JWT that proves who weir is to a token endpoint (RFC 7523).

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use rustls::pki_types::PrivateKeyDer;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::settings::first_given;
use crate::net::secrets::{Files, Live, Secret, Source, Watcher};
use crate::net::tls;
use crate::{text, units};

/// Kafka's defaults.
const LIFETIME: Duration = Duration::from_secs(300);
const BACKDATED_SECONDS: u64 = 60;

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct AssertionSettings {
    /// Prove who weir is with this JWT, which another program keeps fresh, in place of a secret
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_assertion_file: Option<Source>,

    /// Prove it with a JWT that weir signs with this RSA or P-256 key
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_assertion_key: Option<Source>,

    /// That key's password; or set WEIR_UPSTREAM_OAUTH_ASSERTION_KEY_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_assertion_key_password_file: Option<Source>,

    /// That JWT's `iss` claim
    #[arg(long, value_name = "ISSUER")]
    pub upstream_oauth_assertion_issuer: Option<String>,

    /// Its `sub` claim
    #[arg(long, value_name = "SUBJECT")]
    pub upstream_oauth_assertion_subject: Option<String>,

    /// Its `aud` claim
    #[arg(long, value_name = "AUDIENCE")]
    pub upstream_oauth_assertion_audience: Option<String>,

    /// How long it lasts [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = units::positive_duration)]
    pub upstream_oauth_assertion_lifetime: Option<Duration>,

    /// JSON with further fields for its "header" and "payload", such as a key id
    #[arg(long, value_name = "FILE")]
    pub upstream_oauth_assertion_template: Option<Source>,
}

impl AssertionSettings {
    pub(super) fn first_given(&self) -> Option<&'static str> {
        first_given([(
            "--upstream-oauth-assertion-file",
            self.upstream_oauth_assertion_file.is_some(),
        )])
        .or(self.first_for_signing())
    }

    fn first_for_signing(&self) -> Option<&'static str> {
        first_given([
            ("--upstream-oauth-assertion-key", self.upstream_oauth_assertion_key.is_some()),
            ("--upstream-oauth-assertion-issuer", self.upstream_oauth_assertion_issuer.is_some()),
            ("--upstream-oauth-assertion-subject", self.upstream_oauth_assertion_subject.is_some()),
            (
                "--upstream-oauth-assertion-audience",
                self.upstream_oauth_assertion_audience.is_some(),
            ),
            (
                "--upstream-oauth-assertion-lifetime",
                self.upstream_oauth_assertion_lifetime.is_some(),
            ),
            (
                "--upstream-oauth-assertion-template",
                self.upstream_oauth_assertion_template.is_some(),
            ),
        ])
    }

    pub(super) fn load(&self, watcher: &mut Watcher) -> Result<Option<Assertion>> {
        let what = "the OAuth assertion";
        Ok(match (self.upstream_oauth_assertion_file.clone(), self.first_for_signing()) {
            (None, None) => None,
            (Some(source), unused) => {
                ensure!(
                    unused.is_none(),
                    "{} would go unused beside the assertion in {source}",
                    unused.unwrap_or_default()
                );
                let read = move |files: &mut Files| {
                    Ok(Secret::new(files.only_line(&source)?.expose().trim()))
                };
                Some(Assertion::Given(watcher.load(what, read)?))
            }
            (None, Some(_)) => {
                let settings = self.clone();
                Some(Assertion::Signed(
                    watcher.load(what, move |files| settings.signer(files).map(Arc::new))?,
                ))
            }
        })
    }

    fn signer(&self, files: &mut Files) -> Result<Signer> {
        let source = self
            .upstream_oauth_assertion_key
            .as_ref()
            .context("add --upstream-oauth-assertion-key")?;
        let password = self.upstream_oauth_assertion_key_password_file.as_ref();
        let key = tls::read_key(
            files,
            source,
            password,
            "add --upstream-oauth-assertion-key-password-file",
        )?;
        let mut template = match &self.upstream_oauth_assertion_template {
            Some(source) => {
                serde_json::from_str(&text::decode(&files.bytes(source)?)).map_err(|error| {
                    anyhow!(r#"{source} must be {{"header": {{…}}, "payload": {{…}}}}: {error}"#)
                })?
            }
            None => Template::default(),
        };
        for (claim, value) in [
            ("iss", &self.upstream_oauth_assertion_issuer),
            ("sub", &self.upstream_oauth_assertion_subject),
            ("aud", &self.upstream_oauth_assertion_audience),
        ] {
            if let Some(value) = value {
                template.payload.entry(claim).or_insert(value.as_str().into());
            }
        }
        Signer::new(&key, template, self.upstream_oauth_assertion_lifetime)
            .context(source.to_string())
    }
}

pub(super) enum Assertion {
    Given(Live<Secret>),
    Signed(Live<Arc<Signer>>),
}

impl Assertion {
    pub fn make(&self) -> Result<Secret> {
        match self {
            Self::Given(jwt) => Ok(jwt.get()),
            Self::Signed(signer) => signer.get().sign(),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Template {
    pub header: Map<String, Value>,
    pub payload: Map<String, Value>,
}

pub(super) struct Signer {
    key: SigningKey,
    template: Template,
    lifetime: Duration,
}

enum SigningKey {
    Rsa(RsaKeyPair),
    P256(EcdsaKeyPair),
}

impl Signer {
    pub fn new(
        key: &PrivateKeyDer<'_>,
        template: Template,
        lifetime: Option<Duration>,
    ) -> Result<Self> {
        let der = key.secret_der();
        let curve = || {
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der, &SystemRandom::new())
        };
        let key = (RsaKeyPair::from_pkcs8(der)
            .or_else(|_| RsaKeyPair::from_der(der))
            .map(SigningKey::Rsa))
        .or_else(|_| curve().map(SigningKey::P256))
        .map_err(|_| anyhow!("use an RSA or P-256 key, as `openssl pkey` writes it"))?;
        Ok(Self { key, template, lifetime: lifetime.unwrap_or(LIFETIME) })
    }

    pub fn sign(&self) -> Result<Secret> {
        let Template { mut header, mut payload } = self.template.clone();
        let algorithm = if matches!(self.key, SigningKey::Rsa(_)) { "RS256" } else { "ES256" };
        header.insert("alg".into(), algorithm.into());
        header.entry("typ").or_insert("JWT".into());
        let now = UNIX_EPOCH.elapsed()?.as_secs();
        let times = [
            ("iat", now),
            ("nbf", now.saturating_sub(BACKDATED_SECONDS)),
            ("exp", now.saturating_add(self.lifetime.as_secs())),
        ];
        payload.extend(times.map(|(claim, time)| (claim.into(), time.into())));
        let id = crate::sasl::random().context("weir failed to get random bytes")?;
        payload.insert("jti".into(), BASE64_URL_SAFE_NO_PAD.encode(id).into());

        let signed = [header, payload]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(Value::from(part).to_string()))
            .join(".");
        let (message, random) = (signed.as_bytes(), &SystemRandom::new());
        let signature = match &self.key {
            SigningKey::Rsa(key) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, random, message, &mut signature).map(|()| signature)
            }
            SigningKey::P256(key) => key.sign(random, message).map(|it| it.as_ref().to_vec()),
        };
        let signature = signature.ok().context("weir failed to sign an assertion")?;
        Ok(Secret::new(&format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))))
    }
}
