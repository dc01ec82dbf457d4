//! The layer of `--upstream-properties`: the file that a Java or librdkafka client already has.

mod document;
mod jaas;
mod names;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::document::{Document, Entry};
use self::names::Setting;
use super::layers::{Layers, Origin, Value};
use crate::address::Seeds;
use crate::net::login::Mechanism;
use crate::net::secrets::Source;
use crate::sasl::Extension;

/// A property as the value of one of weir's settings. `None` if the file does not have it.
type Found = Option<Result<Value>>;

pub(super) fn offer(path: &Path, bytes: &[u8], layers: &mut Layers) -> Result<()> {
    let read = Document::parse(bytes);
    read.and_then(|document| Properties { path, document: &document }.offer_all(layers))
        .with_context(|| path.display().to_string())
}

struct Properties<'a> {
    path: &'a Path,
    document: &'a Document,
}

impl Properties<'_> {
    /// The file's TLS and SASL parts count only if TLS and SASL end up on, whichever layer says so.
    fn offer_all(&self, layers: &mut Layers) -> Result<()> {
        let (uses_tls, uses_sasl) = self.protocol()?;
        self.offer(layers, "upstream", self.document.get(Setting::Servers).map(seeds))?;
        self.offer(layers, "upstream-tls", uses_tls.then(|| Ok(Value::word(true))))?;
        self.offer(layers, "upstream-sasl", uses_sasl.then(|| self.mechanism()))?;

        let dial = layers.settings()?.dial;
        if dial.tls.upstream_tls {
            self.offer_tls(layers)?;
        } else if uses_tls {
            let why = "asks for TLS, but --upstream-tls is false, so weir speaks plaintext";
            self.warn(layers, |key| key == Setting::Protocol, why);
        } else {
            self.warn(layers, Setting::is_for_tls, "is unused, as security.protocol has no TLS");
        }
        match dial.login.upstream_sasl {
            Some(Mechanism::OauthBearer) => self.offer_oauth(layers),
            Some(Mechanism::AwsMskIam) => self.offer_aws(layers),
            Some(_) => self.offer_password(layers),
            None => {
                let why = "is unused, as security.protocol has no SASL";
                self.warn(layers, Setting::is_for_sasl, why);
                Ok(())
            }
        }
    }

    fn offer(&self, layers: &mut Layers, name: &str, found: Found) -> Result<()> {
        let origin = Origin::Properties(self.path.to_owned());
        found.map_or(Ok(()), |value| layers.offer(name, origin, value))
    }

    /// Warns of the first line that is `wanted`, if there is one.
    fn warn(&self, layers: &mut Layers, wanted: impl Fn(Setting) -> bool, why: &str) {
        if let Some(Entry { line, name, .. }) = self.document.first(wanted) {
            layers.warnings.push(format!("{}: line {line}: {name} {why}", self.path.display()));
        }
    }

    /// Whether the file asks for TLS, and for SASL.
    fn protocol(&self) -> Result<(bool, bool)> {
        let Some(entry) = self.document.get(Setting::Protocol) else {
            // A client would silently fall back on plaintext here.
            return match self.document.first(|key| key != Setting::Servers) {
                Some(entry) => Err(entry.refuse("add security.protocol, such as SSL or SASL_SSL")),
                None => Ok((false, false)),
            };
        };
        match entry.text()?.to_uppercase().replace('-', "_").as_str() {
            "PLAINTEXT" => Ok((false, false)),
            "SSL" => Ok((true, false)),
            "SASL_PLAINTEXT" => Ok((false, true)),
            "SASL_SSL" => Ok((true, true)),
            _ => Err(entry.refuse("use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")),
        }
    }

    fn offer_tls(&self, layers: &mut Layers) -> Result<()> {
        use Setting::*;
        // The file's passwords and key belong to its own stores, not to those that a flag names.
        if !layers.has("upstream-ca") {
            self.offer(layers, "upstream-ca", self.file_or_text(CaFile, CaText))?;
            self.offer(layers, "upstream-ca-password-file", self.secret(CaPassword))?;
        }
        if !layers.has("upstream-cert") {
            self.offer(layers, "upstream-cert", self.file_or_text(CertFile, CertText))?;
            self.offer(layers, "upstream-key", self.file_or_text(KeyFile, KeyText))?;
            let (store, key) = (self.secret(StorePassword), self.secret(KeyPassword));
            let password = if layers.has("upstream-key") { key.or(store) } else { store.or(key) };
            self.offer(layers, "upstream-key-password-file", password)?;
        }
        let skips_names = self.document.get(NameCheck).map(skips_names);
        self.offer(layers, "upstream-skip-name-check", skips_names)?;
        let oldest = self.document.get(TlsVersions).map(oldest_version);
        self.offer(layers, "upstream-tls-min-version", oldest)
    }

    fn offer_password(&self, layers: &mut Layers) -> Result<()> {
        self.offer(layers, "upstream-username", self.secret(Setting::Username))?;
        self.offer(layers, "upstream-password-file", self.secret(Setting::Password))?;
        let extension = self.document.get(Setting::DelegationToken).map(|entry| {
            let is_token = entry.literal()?.eq_ignore_ascii_case("true");
            Ok(Value::Words(Vec::from_iter(is_token.then(|| "tokenauth=true".to_owned()))))
        });
        self.offer(layers, "upstream-sasl-extension", extension)
    }

    fn offer_oauth(&self, layers: &mut Layers) -> Result<()> {
        use Setting::*;
        // A token comes from a file or from an endpoint, so a flag for either overrides both.
        if !layers.has("upstream-oauth-token-file") && !layers.has("upstream-oauth-url") {
            let url = self.document.get(TokenUrl).map(Entry::literal).transpose()?;
            let token_file = match url.and_then(|url| url.strip_prefix("file:")) {
                Some(path) => Some(Ok(Value::word(path.strip_prefix("//").unwrap_or(path)))),
                None => {
                    self.offer(layers, "upstream-oauth-url", self.word(TokenUrl))?;
                    self.file_or_text(TokenFile, TokenText)
                }
            };
            self.offer(layers, "upstream-oauth-token-file", token_file)?;
        }
        if layers.has("upstream-oauth-url") {
            self.offer(layers, "upstream-oauth-client-id", self.secret(ClientId))?;
            self.offer(layers, "upstream-oauth-client-secret-file", self.secret(ClientSecret))?;
            self.offer(layers, "upstream-oauth-scope", self.word(Scope))?;
            self.offer(layers, "upstream-oauth-audience", self.word(Audience))?;
            self.offer(layers, "upstream-oauth-ca", self.file_or_text(TokenCaFile, TokenCaText))?;
            self.offer(layers, "upstream-oauth-ca-password-file", self.secret(TokenCaPassword))?;
        }
        self.offer(layers, "upstream-sasl-extension", self.document.get(Extensions).map(extensions))
    }

    fn offer_aws(&self, layers: &mut Layers) -> Result<()> {
        self.offer(layers, "upstream-aws-profile", self.word(Setting::AwsProfile))?;
        self.offer(layers, "upstream-aws-role", self.word(Setting::AwsRole))?;
        self.offer(layers, "upstream-aws-session-name", self.word(Setting::AwsSession))
    }

    fn mechanism(&self) -> Result<Value> {
        let choices = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM";
        let entry = self.document.get(Setting::Mechanism).with_context(|| {
            format!(
                "with no sasl.mechanism it means Kerberos, which weir lacks: set it to {choices}"
            )
        })?;
        let name = entry.text()?.replace('_', "-").to_lowercase();
        Mechanism::from_str(&name, false).map_err(|_| entry.refuse(format!("use {choices}")))?;
        let handler = self.document.get(Setting::Handler);
        let signs_for_aws = handler.is_some_and(|class| class.value.contains(".msk."));
        Ok(Value::word(if signs_for_aws { "aws-msk-iam" } else { &name }))
    }

    fn word(&self, key: Setting) -> Found {
        Some(self.document.get(key)?.literal().map(Value::word))
    }

    /// A value that is never shown, and is read again whenever the file changes.
    fn secret(&self, key: Setting) -> Found {
        let name = self.document.get(key)?.name.clone();
        let source = self.document.filled_in(key).with_context(|| name.clone()).map(|value| {
            if !self.path.is_file() {
                // A pipe can be read only once.
                return Source::fixed(&name, &value);
            }
            let find = Arc::new(move |bytes: &[u8]| Document::parse(bytes)?.filled_in(key));
            Source::Entry { file: self.path.to_owned(), name, find }
        });
        Some(source.map(Value::Secret))
    }

    fn file_or_text(&self, file: Setting, text: Setting) -> Found {
        match (self.document.get(file), self.document.get(text)) {
            (Some(file), Some(text)) => {
                Some(Err(text.refuse(format!("give it or {}, not both", file.name))))
            }
            // librdkafka's word for the system's CAs.
            (Some(file), None) if file.value == "probe" => None,
            (Some(file), None) => Some(file.text().map(Value::word)),
            (None, _) => self.secret(text),
        }
    }
}

fn seeds(entry: &Entry) -> Result<Value> {
    let Seeds(seeds) =
        entry.text()?.parse().map_err(|_| entry.refuse("write HOST:PORT,HOST:PORT"))?;
    Ok(Value::word(seeds.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")))
}

fn skips_names(entry: &Entry) -> Result<Value> {
    match entry.text()?.to_lowercase().as_str() {
        "https" => Ok(Value::word(false)),
        "" | "none" => Ok(Value::word(true)),
        _ => Err(entry.refuse("use https")),
    }
}

fn oldest_version(entry: &Entry) -> Result<Value> {
    let list = entry.text()?.to_lowercase();
    let oldest = ["1.2", "1.3"].into_iter().find(|number| list.contains(&format!("tlsv{number}")));
    oldest.map(Value::word).ok_or_else(|| entry.refuse("list TLSv1.2 or TLSv1.3"))
}

fn extensions(entry: &Entry) -> Result<Value> {
    let list = Extension::list(entry.literal()?).map_err(|fix| entry.refuse(fix))?;
    Ok(Value::Words(list.iter().map(ToString::to_string).collect()))
}
