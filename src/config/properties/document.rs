//! The entries of a properties file that mean something to weir.
//!
//! No error quotes a value: a stray backslash can put a password into any of them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};

use super::names::{self, Meaning, Setting};
use super::providers::{Providers, Read};
use super::{jaas, jaas_file, spring, syntax};
use crate::net::secrets::printable;
use crate::text;

const BLANKS: [(&str, &str); 2] = [("${", "}"), ("{{", "}}")];
const UNEXPANDED: &str = "it is a placeholder that weir cannot fill in: \
    check that its variable is set, or that its file exists and has that key, or put the value in its place";

pub(super) struct Entry {
    pub line: usize,
    pub name: String,
    pub value: String,
}

impl Entry {
    pub fn refuse(&self, fix: impl std::fmt::Display) -> anyhow::Error {
        let has_comment = self.value.contains(" #");
        let hint = if has_comment { ", and put any comment on a line of its own" } else { "" };
        anyhow!("line {}: weir cannot honour {}: {fix}{hint}", self.line, printable(&self.name))
    }

    /// The value, for weir to use. A byte that could not be decoded matters only here.
    pub fn text(&self) -> Result<&str> {
        if text::is_damaged(&self.value) {
            Err(self.refuse(text::DAMAGED))
        } else {
            Ok(&self.value)
        }
    }

    /// Like [`Self::text`], but refuses a placeholder's brackets, which only a secret may have.
    pub fn literal(&self) -> Result<&str> {
        let has_blank = BLANKS.iter().any(|(open, _)| self.value.contains(open));
        if has_blank { Err(self.refuse(UNEXPANDED)) } else { self.text() }
    }

    /// Whether undecodable bytes, such as Latin-1's no-break spaces, hide a name that weir reads.
    fn has_damaged_name(&self) -> bool {
        let legible = || self.name.replace(char::REPLACEMENT_CHARACTER, "");
        text::is_damaged(&self.name)
            && !matches!(names::property(&legible()), Ok(Meaning::Harmless))
    }

    fn names_tls(&self) -> bool {
        self.value.to_uppercase().contains("SSL")
    }
}

/// If a setting appears twice, the last line wins, as it does in Kafka's clients.
#[derive(Default)]
pub(super) struct Document {
    entries: BTreeMap<Setting, Entry>,
    providers: Providers,
}

impl Document {
    pub fn parse(bytes: &[u8], read: &mut Read<'_>) -> Result<Self> {
        let mut lines = syntax::lines(&text::decode(bytes));
        if spring::is_springs(&lines) {
            lines = spring::translate(&lines)?;
        }
        let has_escapes = !lines.iter().any(|line| names::is_librdkafkas(&line.name));
        let mut document = Self { providers: Providers::declared_in(&lines), ..Self::default() };
        let (mut prefixed, mut prefixed_tls) = (None, None);
        for syntax::Line { number, name, raw, .. } in lines {
            let mut entry = Entry { line: number, name, value: raw };
            if entry.has_damaged_name() {
                return Err(entry.refuse(text::DAMAGED));
            }
            if let Some(known) = names::behind_a_prefix(&entry.name) {
                let refusal = || entry.refuse(format!("write it as {known}"));
                prefixed.get_or_insert_with(refusal);
                if known == "security.protocol" && entry.names_tls() {
                    prefixed_tls.get_or_insert_with(refusal);
                }
                continue;
            }
            let meaning = names::property(&entry.name).map_err(|fix| entry.refuse(fix))?;
            if matches!(meaning, Meaning::Harmless) {
                continue;
            }
            if has_escapes || matches!(meaning, Meaning::Read(Setting::Jaas)) {
                let unescaped = syntax::unescape(&entry.value);
                entry.value = unescaped.ok_or_else(|| entry.refuse("write a backslash as \\\\"))?;
            }
            entry.value = document.providers.fill_in(syntax::unquote(entry.value.trim()), read);
            document.add(meaning, entry)?;
        }

        // Kafka Connect repeats its settings behind prefixes, but has the plain ones too.
        let refusal = match document.get(Setting::Protocol) {
            None => prefixed,
            Some(plain) => prefixed_tls.filter(|_| !plain.names_tls()),
        };
        refusal.map_or(Ok(()), Err)?;
        let hint = if bytes.contains(&0) { ", and must be saved as UTF-8" } else { "" };
        ensure!(
            !document.entries.is_empty(),
            "it sets neither bootstrap.servers nor security.protocol{hint}"
        );
        document.unfold_jaas()?;
        Ok(document)
    }

    /// The login in a JAAS file, which has no providers.
    pub fn parse_jaas(bytes: &[u8], _: &mut Read<'_>) -> Result<Self> {
        let (line, value) = jaas_file::client_section(&text::decode(bytes))?;
        let mut document = Self::default();
        document
            .entries
            .insert(Setting::Jaas, Entry { line, name: "KafkaClient".to_owned(), value });
        document.unfold_jaas()?;
        Ok(document)
    }

    pub fn get(&self, key: Setting) -> Option<&Entry> {
        self.entries.get(&key)
    }

    pub fn first(&self, wanted: impl Fn(Setting) -> bool) -> Option<&Entry> {
        let entries = self.entries.iter().filter(|&(&key, _)| wanted(key));
        entries.map(|(_, entry)| entry).min_by_key(|entry| entry.line)
    }

    /// A secret's value. Refuses a placeholder, which a server would only call a wrong password.
    pub fn filled_in(&self, key: Setting) -> Result<String> {
        let entry = self.get(key).context("it is no longer there")?;
        let value = entry.text()?;
        let is_blank = |&(open, close): &(_, _)| value.starts_with(open) && value.ends_with(close);
        // Kafka's own providers also fill in a part, such as the key in a connection string.
        let names_provider = self.providers.are_named_in(value);
        ensure!(
            !BLANKS.iter().any(is_blank) && !names_provider,
            "line {}: {UNEXPANDED}",
            entry.line
        );
        Ok(value.to_owned())
    }

    fn add(&mut self, meaning: Meaning, entry: Entry) -> Result<()> {
        let is_among = |all: &[&str]| all.iter().any(|one| one.eq_ignore_ascii_case(&entry.value));
        match meaning {
            // An empty value unsets a setting. These two keep it, since it may switch a check off.
            Meaning::Read(key @ (Setting::Protocol | Setting::NameCheck)) => {
                drop(self.entries.insert(key, entry))
            }
            Meaning::Read(key) if entry.value.is_empty() => drop(self.entries.remove(&key)),
            _ if entry.value.is_empty() => {}
            Meaning::Read(Setting::Handler) if !is_known_handler(&entry.value) => {
                return Err(entry.refuse(
                    "it cannot run a Java class, so remove the line and use the --upstream-sasl flags",
                ));
            }
            Meaning::Read(key) => drop(self.entries.insert(key, entry)),
            Meaning::Only(allowed, _) if is_among(allowed) => {}
            Meaning::Only(_, fix) | Meaning::Refused(fix) => return Err(entry.refuse(fix)),
            Meaning::Harmless => {}
        }
        Ok(())
    }

    /// Turns the options of the JAAS line into settings, and leaves the module's name as its value.
    fn unfold_jaas(&mut self) -> Result<()> {
        let Some(entry) = self.entries.get_mut(&Setting::Jaas) else { return Ok(()) };
        let jaas::Jaas { module, options } =
            jaas::parse(&entry.value).map_err(|fix| entry.refuse(fix))?;
        let modules = ["Plain", "Scram", "OAuthBearer", "IAM", "Krb5"];
        if !modules.iter().any(|known| module.eq_ignore_ascii_case(&format!("{known}LoginModule")))
        {
            return Err(entry.refuse(
                "use the login module for PLAIN, SCRAM, OAUTHBEARER, Kerberos or MSK IAM",
            ));
        }
        entry.value = module;

        let (line, whole) = (entry.line, entry.name.clone());
        let mut extensions = Vec::new();
        for (position, (option, value)) in (1..).zip(options) {
            if let Some(key) = names::extension(&option) {
                extensions.push(format!("{key}={value}"));
            } else if let Some(meaning) = names::jaas_option(&option) {
                self.add(meaning, Entry { line, name: format!("the JAAS {option}"), value })?;
            } else {
                // Its name may be the rest of a password with a quote in it.
                let name = format!("option number {position} of {whole}");
                return Err(Entry { line, name, value }.refuse("check its spelling, or remove it"));
            }
        }
        if !extensions.is_empty() {
            let (name, value) = ("the JAAS extensions".to_owned(), extensions.join(","));
            self.entries.insert(Setting::Extensions, Entry { line, name, value });
        }
        Ok(())
    }
}

/// The handlers whose work weir does itself.
fn is_known_handler(class: &str) -> bool {
    [
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
        "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler",
        "com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler",
        "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]
    .iter()
    .any(|known| known.eq_ignore_ascii_case(class))
}
