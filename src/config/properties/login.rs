//! The settings of weir's own login that a properties or JAAS file gives.

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::Properties;
use super::document::Entry;
use super::names::{OWN_TOKEN, Setting};
use crate::config::layers::{Layers, Value};
use crate::net::login::Mechanism;
use crate::sasl::Extension;

impl Properties<'_> {
    pub(super) fn mechanism(&self) -> Result<Value> {
        let choices = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM";
        let Some(entry) = self.document.get(Setting::Mechanism) else {
            let module = self.document.get(Setting::Jaas);
            if module.is_some_and(|it| !it.value.starts_with("Krb5"))
                || self.document.get(Setting::Password).is_some()
            {
                bail!(
                    "with no sasl.mechanism it means Kerberos, which its login is not for: set it to {choices}"
                );
            }
            return Ok(Value::word("gssapi"));
        };
        let name = entry.text()?.replace('_', "-").to_lowercase();
        Mechanism::from_str(&name, false).map_err(|_| entry.refuse(format!("use {choices}")))?;
        Ok(Value::word(match self.document.get(Setting::Handler) {
            Some(class) if class.value.contains(".msk.") => "aws-msk-iam",
            Some(class) if class.value.contains(".google.") => "google-iam",
            _ => &name,
        }))
    }

    pub(super) fn offer_login(&self, layers: &mut Layers) -> Result<()> {
        match layers.settings()?.dial.login.upstream_sasl {
            Some(Mechanism::OauthBearer) => self.offer_oauth(layers),
            Some(Mechanism::AwsMskIam) => self.offer_aws(layers),
            Some(Mechanism::GoogleIam) => Ok(()),
            Some(Mechanism::Gssapi) => self.offer_kerberos(layers),
            Some(_) => self.offer_password(layers),
            None => {
                let why = "is unused, as security.protocol has no SASL";
                self.warn(layers, Setting::is_for_sasl, why);
                Ok(())
            }
        }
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
        // Checked even where it decides nothing, since it may name a Java class.
        self.document.get(Grant).map(grant).transpose()?;
        if layers.has("upstream-oauth-url") {
            self.offer(layers, "upstream-oauth-client-id", self.secret(ClientId))?;
            self.offer(layers, "upstream-oauth-grant", self.document.get(Grant).map(grant))?;
            self.offer_assertion(layers)?;
            if !layers.has("upstream-oauth-assertion-file")
                && !layers.has("upstream-oauth-assertion-key")
            {
                self.offer(layers, "upstream-oauth-client-secret-file", self.secret(ClientSecret))?;
            }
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

    /// As in Kafka's clients, a ready assertion overrides the settings for making one.
    fn offer_assertion(&self, layers: &mut Layers) -> Result<()> {
        use Setting::*;
        if layers.has("upstream-oauth-client-secret-file") {
            return Ok(());
        }
        if !layers.has("upstream-oauth-assertion-key") {
            self.offer(layers, "upstream-oauth-assertion-file", self.word(AssertionFile))?;
        }
        if layers.has("upstream-oauth-assertion-file") {
            return Ok(());
        }
        self.offer(
            layers,
            "upstream-oauth-assertion-key",
            self.file_or_text(AssertionKeyFile, AssertionKeyText),
        )?;
        if !layers.has("upstream-oauth-assertion-key") {
            return Ok(());
        }
        self.offer(
            layers,
            "upstream-oauth-assertion-key-password-file",
            self.secret(AssertionKeyPassword),
        )?;
        self.offer(layers, "upstream-oauth-assertion-issuer", self.word(AssertionIssuer))?;
        self.offer(layers, "upstream-oauth-assertion-subject", self.word(AssertionSubject))?;
        self.offer(layers, "upstream-oauth-assertion-audience", self.word(AssertionAudience))?;
        self.offer(layers, "upstream-oauth-assertion-template", self.word(AssertionTemplate))?;
        let lifetime = self.document.get(AssertionSeconds).map(|entry| {
            let seconds: u32 =
                entry.text()?.parse().map_err(|_| entry.refuse("give a number of seconds"))?;
            Ok(Value::word(format!("{seconds}s")))
        });
        self.offer(layers, "upstream-oauth-assertion-lifetime", lifetime)
    }

    fn offer_kerberos(&self, layers: &mut Layers) -> Result<()> {
        use Setting::*;
        self.offer(layers, "upstream-kerberos-service", self.word(KerberosService))?;
        self.offer(layers, "upstream-kerberos-principal", self.word(KerberosPrincipal))?;
        if layers.has("upstream-kerberos-keytab") || layers.has("upstream-kerberos-cache") {
            return Ok(());
        }
        let shuns_keytab =
            self.document.get(UsesKeytab).is_some_and(|it| it.value.eq_ignore_ascii_case("false"));
        match self.document.get(Keytab).filter(|_| !shuns_keytab) {
            Some(entry) => {
                let path =
                    entry.literal().map(|path| Value::word(path.trim_start_matches("FILE:")));
                self.offer(layers, "upstream-kerberos-keytab", Some(path))
            }
            None => self.offer(layers, "upstream-kerberos-cache", self.word(TicketCache)),
        }
    }
}

/// librdkafka names the grant, and Java the class that asks by it.
fn grant(entry: &Entry) -> Result<Value> {
    match entry
        .text()?
        .trim_start_matches("org.apache.kafka.common.security.oauthbearer.")
        .to_lowercase()
        .as_str()
    {
        "urn:ietf:params:oauth:grant-type:jwt-bearer" | "jwtbearerjwtretriever" => {
            Ok(Value::word("jwt-bearer"))
        }
        "client_credentials"
        | "clientcredentialsjwtretriever"
        | "defaultjwtretriever"
        | "filejwtretriever" => Ok(Value::word("client-credentials")),
        _ => Err(entry.refuse(OWN_TOKEN)),
    }
}

fn extensions(entry: &Entry) -> Result<Value> {
    let list = Extension::list(entry.literal()?).map_err(|fix| entry.refuse(fix))?;
    Ok(Value::Words(list.iter().map(ToString::to_string).collect()))
}
