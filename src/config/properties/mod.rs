//! `--upstream-properties`: the file that a Java or librdkafka client already has.

mod document;
mod jaas;
mod names;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::document::{Document, Entry};
use self::names::Setting;
use crate::address::Seeds;
use crate::net::login::{LoginSettings, Mechanism};
use crate::net::secrets::Source;
use crate::net::tls::{TlsVersion, UpstreamTlsSettings};
use crate::sasl::Extension;

pub(crate) struct Properties {
    path: PathBuf,
    document: Document,
}

impl Properties {
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let document = Document::parse(bytes).with_context(|| path.display().to_string())?;
        Ok(Self { path: path.to_owned(), document })
    }

    pub fn seeds(&self) -> Result<Option<Seeds>> {
        let parse = |entry: &Entry| {
            entry.value.parse().map_err(|_| entry.refuse("write HOST:PORT,HOST:PORT"))
        };
        self.document.get(Setting::Servers).map(parse).transpose().with_context(|| self.name())
    }

    /// Fills in what flags and variables have left unset. Gives a warning for each part of the
    /// file that its own `security.protocol` switches off.
    pub fn apply(
        &self,
        tls: &mut UpstreamTlsSettings,
        login: &mut LoginSettings,
    ) -> Result<Vec<String>> {
        let (uses_tls, uses_sasl) = self.protocol().with_context(|| self.name())?;
        let mut unused = Vec::new();
        tls.upstream_tls |= uses_tls;
        if tls.upstream_tls {
            self.apply_tls(tls).with_context(|| self.name())?;
        } else {
            unused.extend(self.document.first(Setting::is_for_tls).map(|entry| (entry, "TLS")));
        }
        if uses_sasl || login.upstream_sasl.is_some() {
            self.apply_login(login).with_context(|| self.name())?;
        } else {
            unused.extend(self.document.first(Setting::is_for_sasl).map(|entry| (entry, "SASL")));
        }
        let warning = |(Entry { line, name, .. }, what): (&Entry, _)| {
            format!(
                "{}: line {line}: {name} is unused, as security.protocol has no {what}",
                self.name()
            )
        };
        Ok(unused.into_iter().map(warning).collect())
    }

    fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// Whether the file asks for TLS, and for SASL.
    fn protocol(&self) -> Result<(bool, bool)> {
        let Some(entry) = self.document.get(Setting::Protocol) else {
            // A client would fall back on plaintext here, without a word.
            return match self.document.first(|key| key != Setting::Servers) {
                Some(entry) => Err(entry.refuse("add security.protocol, such as SSL or SASL_SSL")),
                None => Ok((false, false)),
            };
        };
        match entry.value.to_uppercase().replace('-', "_").as_str() {
            "PLAINTEXT" => Ok((false, false)),
            "SSL" => Ok((true, false)),
            "SASL_PLAINTEXT" => Ok((false, true)),
            "SASL_SSL" => Ok((true, true)),
            _ => Err(entry.refuse("use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")),
        }
    }

    fn apply_tls(&self, tls: &mut UpstreamTlsSettings) -> Result<()> {
        if tls.upstream_ca.is_none() {
            tls.upstream_ca = self.file_or_text(Setting::CaFile, Setting::CaText)?;
            fill(&mut tls.upstream_ca_password_file, self.secret(Setting::CaPassword)?);
        }
        // A certificate from a flag has nothing to do with the file's key.
        if tls.upstream_cert.is_none() {
            tls.upstream_cert = self.file_or_text(Setting::CertFile, Setting::CertText)?;
            fill(&mut tls.upstream_key, self.file_or_text(Setting::KeyFile, Setting::KeyText)?);
            let (store, key) =
                (self.secret(Setting::StorePassword)?, self.secret(Setting::KeyPassword)?);
            let password = if tls.upstream_key.is_some() { key.or(store) } else { store.or(key) };
            fill(&mut tls.upstream_key_password_file, password);
        }
        if let Some(entry) = self.document.get(Setting::NameCheck) {
            match entry.value.to_lowercase().as_str() {
                "https" => {}
                "" | "none" => tls.upstream_skip_name_check = true,
                _ => return Err(entry.refuse("use https")),
            }
        }
        if let Some(entry) = self.document.get(Setting::TlsVersions) {
            let oldest = match entry.value.to_lowercase() {
                list if list.contains("tlsv1.2") => TlsVersion::V1_2,
                list if list.contains("tlsv1.3") => TlsVersion::V1_3,
                _ => return Err(entry.refuse("list TLSv1.2 or TLSv1.3")),
            };
            fill(&mut tls.upstream_tls_min_version, Some(oldest));
        }
        Ok(())
    }

    fn apply_login(&self, login: &mut LoginSettings) -> Result<()> {
        let mechanism = login.upstream_sasl.map_or_else(|| self.mechanism(), Ok)?;
        login.upstream_sasl = Some(mechanism);
        let mut extensions = None;
        match mechanism {
            Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512 => {
                fill(&mut login.upstream_username, self.secret(Setting::Username)?);
                fill(&mut login.upstream_password_file, self.secret(Setting::Password)?);
                if self
                    .text(Setting::DelegationToken)?
                    .is_some_and(|on| on.eq_ignore_ascii_case("true"))
                {
                    extensions = "tokenauth=true".parse().ok().map(|extension| vec![extension]);
                }
            }
            Mechanism::OauthBearer => {
                self.apply_oauth(login)?;
                if let Some(entry) = self.document.get(Setting::Extensions) {
                    let parsed = Extension::list(entry.literal()?);
                    extensions = Some(parsed.map_err(|fix| entry.refuse(fix))?);
                }
            }
            Mechanism::AwsMskIam => {
                fill(&mut login.aws.upstream_aws_profile, self.text(Setting::AwsProfile)?);
                fill(&mut login.aws.upstream_aws_role, self.text(Setting::AwsRole)?);
                fill(&mut login.aws.upstream_aws_session_name, self.text(Setting::AwsSession)?);
            }
        }
        if login.upstream_sasl_extension.is_empty() {
            login.upstream_sasl_extension = extensions.unwrap_or_default();
        }
        Ok(())
    }

    fn apply_oauth(&self, login: &mut LoginSettings) -> Result<()> {
        let oauth = &mut login.oauth;
        if oauth.upstream_oauth_token_file.is_none() && oauth.upstream_oauth_url.is_none() {
            oauth.upstream_oauth_token_file =
                self.file_or_text(Setting::TokenFile, Setting::TokenText)?;
            let url = self.text(Setting::TokenUrl)?;
            match url.as_ref().and_then(|url| url.strip_prefix("file:")) {
                Some(path) => {
                    let path = path.strip_prefix("//").unwrap_or(path);
                    oauth.upstream_oauth_token_file = Some(Source::File(path.into()));
                }
                None => oauth.upstream_oauth_url = url,
            }
        }
        if oauth.upstream_oauth_url.is_some() {
            fill(&mut oauth.upstream_oauth_client_id, self.secret(Setting::ClientId)?);
            fill(&mut oauth.upstream_oauth_client_secret_file, self.secret(Setting::ClientSecret)?);
            fill(&mut oauth.upstream_oauth_scope, self.text(Setting::Scope)?);
            fill(&mut oauth.upstream_oauth_audience, self.text(Setting::Audience)?);
            let ca = self.file_or_text(Setting::TokenCaFile, Setting::TokenCaText)?;
            fill(&mut oauth.upstream_oauth_ca, ca);
            fill(
                &mut oauth.upstream_oauth_ca_password_file,
                self.secret(Setting::TokenCaPassword)?,
            );
        }
        Ok(())
    }

    fn mechanism(&self) -> Result<Mechanism> {
        let choices = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM";
        let entry = self.document.get(Setting::Mechanism).with_context(|| {
            format!(
                "with no sasl.mechanism it means Kerberos, which weir lacks: set it to {choices}"
            )
        })?;
        let mechanism = Mechanism::from_str(&entry.value.replace('_', "-"), true)
            .map_err(|_| entry.refuse(format!("use {choices}")))?;
        let signs_for_aws =
            self.text(Setting::Handler)?.is_some_and(|class| class.contains(".msk."));
        Ok(if signs_for_aws { Mechanism::AwsMskIam } else { mechanism })
    }

    fn text(&self, key: Setting) -> Result<Option<String>> {
        self.document.get(key).map(|entry| Ok(entry.literal()?.to_owned())).transpose()
    }

    /// A value that is read again whenever the file changes.
    fn secret(&self, key: Setting) -> Result<Option<Source>> {
        let Some(Entry { name, .. }) = self.document.get(key) else { return Ok(None) };
        if !self.path.is_file() {
            // A pipe can be read only once.
            let value = self.document.filled_in(key).with_context(|| name.clone())?;
            return Ok(Some(Source::fixed(name, &value)));
        }
        let find = Arc::new(move |bytes: &[u8]| Document::parse(bytes)?.filled_in(key));
        Ok(Some(Source::Entry { file: self.path.clone(), name: name.clone(), find }))
    }

    fn file_or_text(&self, file: Setting, text: Setting) -> Result<Option<Source>> {
        match (self.document.get(file), self.document.get(text)) {
            (Some(file), Some(text)) => {
                Err(text.refuse(format!("give it or {}, not both", file.name)))
            }
            // librdkafka's word for the system's CAs.
            (Some(file), None) if file.value == "probe" => Ok(None),
            (Some(file), None) => Ok(Some(Source::File(file.value.clone().into()))),
            (None, _) => self.secret(text),
        }
    }
}

fn fill<T>(setting: &mut Option<T>, from_file: Option<T>) {
    *setting = setting.take().or(from_file);
}
