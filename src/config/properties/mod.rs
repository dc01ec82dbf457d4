//! The layer of `--upstream-properties`: the file that a Java or librdkafka client already has.

mod document;
mod jaas;
mod jaas_file;
mod login;
mod names;
mod providers;
mod spring;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use self::document::{Document, Entry};
use self::names::Setting;
use self::providers::Read;
use super::layers::{Layers, Origin, Value};
use crate::address::Seeds;
use crate::java_options;
use crate::net::login::Mechanism;
use crate::net::secrets::{Files, Source};

/// A property as the value of one of weir's settings. `None` if the file does not have it.
type Found = Option<Result<Value>>;

type Parse = fn(&[u8], &mut Read<'_>) -> Result<Document>;

pub(super) fn offer(path: &Path, read: &mut Read<'_>, layers: &mut Layers) -> Result<()> {
    let (bytes, parse) = (read(path)?, Document::parse);
    let offered = parse(&bytes, read)
        .and_then(|document| Properties { path, document, parse }.offer_all(layers));
    offered.with_context(|| path.display().to_string())
}

/// As in Java, a JAAS file gives the login only where nothing else does.
pub(super) fn offer_jaas(read: &mut Read<'_>, layers: &mut Layers) -> Result<()> {
    let Some(path) = &jaas_path(layers)? else { return Ok(()) };
    let (bytes, parse) = (read(path)?, Document::parse_jaas);
    let offered = parse(&bytes, read)
        .and_then(|document| Properties { path, document, parse }.offer_login(layers));
    offered.with_context(|| path.display().to_string())
}

fn jaas_path(layers: &mut Layers) -> Result<Option<PathBuf>> {
    let has_login = [
        "upstream-username",
        "upstream-oauth-client-id",
        "upstream-oauth-token-file",
        "upstream-oauth-assertion-file",
        "upstream-oauth-assertion-key",
        "upstream-kerberos-keytab",
        "upstream-kerberos-cache",
        "upstream-kerberos-principal",
    ]
    .iter()
    .any(|name| layers.has(name));
    let mechanism = layers.settings()?.dial.login.upstream_sasl;
    let Some(path) = layers.path("upstream-jaas") else {
        let lacks_login = !has_login
            && mechanism
                .is_some_and(|it| !matches!(it, Mechanism::AwsMskIam | Mechanism::GoogleIam));
        let is_sought = lacks_login && layers.has("upstream-properties");
        return Ok(is_sought
            .then(|| java_options::file("java.security.auth.login.config"))
            .flatten());
    };
    ensure!(mechanism.is_some(), "--upstream-jaas names no mechanism: add --upstream-sasl");
    if has_login {
        layers
            .warnings
            .push("--upstream-jaas is unused, as another setting gives the login".to_owned());
    }
    Ok((!has_login).then_some(path))
}

struct Properties<'a> {
    path: &'a Path,
    document: Document,
    /// How to read the file again when it changes.
    parse: Parse,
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
        self.offer_login(layers)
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
            return match self.document.first(|key| key.is_for_tls() || key.is_for_sasl()) {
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
            if self.document.get(StorePassword).is_some() && !layers.has("upstream-key") {
                self.offer(layers, "upstream-key-entry-password-file", self.secret(KeyPassword))?;
            }
        }
        let skips_names = self.document.get(NameCheck).map(skips_names);
        self.offer(layers, "upstream-skip-name-check", skips_names)?;
        let oldest = self.document.get(TlsVersions).map(oldest_version);
        self.offer(layers, "upstream-tls-min-version", oldest)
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
            let parse = self.parse;
            let find = Arc::new(move |bytes: &[u8], files: &mut Files| {
                parse(bytes, &mut |path| files.read(path))?.filled_in(key)
            });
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
