//! What each setting comes to in the end, and why.

use clap::{Arg, ArgAction, ValueEnum};

use super::{Loaded, Settings, definitions};
use crate::net::secrets::Source;

pub(crate) struct Effective {
    pub topic: Option<String>,
    pub name: String,
    pub value: Shown,
    pub source: String,
}

pub(crate) enum Shown {
    Unset,
    Hidden,
    One(String),
    List(Vec<String>),
}

impl Loaded {
    /// In the order of `--help`.
    pub fn effective(&self) -> Vec<Effective> {
        let definitions = definitions();
        let mut settings: Vec<_> = definitions.get_arguments().map(|arg| self.one(arg)).collect();
        let topics: Vec<_> = settings.iter().map(|setting| setting.topic.clone()).collect();
        settings.sort_by_key(|setting| topics.iter().position(|topic| *topic == setting.topic));
        settings
    }

    fn one(&self, arg: &Arg) -> Effective {
        let name = arg.get_long().unwrap_or_default();
        let shown = |values: Vec<String>| {
            let mut values = values.iter().map(|value| without_credentials(value));
            match arg.get_action() {
                ArgAction::Append => Shown::List(values.collect()),
                _ => values.next_back().map_or(Shown::Unset, Shown::One),
            }
        };
        let properties = self.given.get("upstream-properties").and_then(|one| one.values.last());
        let properties = properties.cloned().unwrap_or_default();
        let (value, source) = match (self.given.get(name), place(name, &self.settings)) {
            (Some(given), _) => (shown(given.values.clone()), given.source.to_string()),
            (None, Some(Source::File(path))) => {
                (Shown::One(path.display().to_string()), properties)
            }
            (None, Some(place)) => (Shown::Hidden, place.to_string()),
            (None, None) => match from_properties(name, &self.settings) {
                Some(value) => (shown(vec![value]), properties),
                None => {
                    let fixed = arg.get_default_values().iter().map(|v| v.display().to_string());
                    let values: Vec<_> = fixed.collect();
                    let value = if values.is_empty() { Shown::Unset } else { shown(values) };
                    (value, "default".to_owned())
                }
            },
        };
        let topic = arg.get_help_heading().map(str::to_owned);
        Effective { topic, name: name.to_owned(), value, source }
    }
}

/// The settings that a secret variable or `--upstream-properties` can fill with a secret or a file.
fn place<'a>(name: &str, Settings { dial, security, .. }: &'a Settings) -> Option<&'a Source> {
    let (tls, login, oauth) = (&dial.tls, &dial.login, &dial.login.oauth);
    match name {
        "upstream-ca" => &tls.upstream_ca,
        "upstream-ca-password-file" => &tls.upstream_ca_password_file,
        "upstream-cert" => &tls.upstream_cert,
        "upstream-key" => &tls.upstream_key,
        "upstream-key-password-file" => &tls.upstream_key_password_file,
        "upstream-username" => &login.upstream_username,
        "upstream-password-file" => &login.upstream_password_file,
        "upstream-oauth-token-file" => &oauth.upstream_oauth_token_file,
        "upstream-oauth-client-id" => &oauth.upstream_oauth_client_id,
        "upstream-oauth-client-secret-file" => &oauth.upstream_oauth_client_secret_file,
        "upstream-oauth-ca" => &oauth.upstream_oauth_ca,
        "upstream-oauth-ca-password-file" => &oauth.upstream_oauth_ca_password_file,
        "upstream-proxy-password-file" => &dial.tunnel.upstream_proxy_password_file,
        "listen-key-password-file" => &security.listen.listen_key_password_file,
        _ => &None,
    }
    .as_ref()
}

/// The plain values that `--upstream-properties` can give.
fn from_properties(name: &str, Settings { cluster, dial, .. }: &Settings) -> Option<String> {
    let (tls, login, oauth, aws) = (&dial.tls, &dial.login, &dial.login.oauth, &dial.login.aws);
    let switch = |is_on: bool| is_on.then(|| "true".to_owned());
    match name {
        "upstream" => list(&cluster.seeds().ok()?),
        "upstream-tls" => switch(tls.upstream_tls),
        "upstream-skip-name-check" => switch(tls.upstream_skip_name_check),
        "upstream-tls-min-version" => choice(tls.upstream_tls_min_version?),
        "upstream-sasl" => choice(login.upstream_sasl?),
        "upstream-sasl-extension" => list(&login.upstream_sasl_extension),
        "upstream-oauth-url" => oauth.upstream_oauth_url.clone(),
        "upstream-oauth-scope" => oauth.upstream_oauth_scope.clone(),
        "upstream-oauth-audience" => oauth.upstream_oauth_audience.clone(),
        "upstream-aws-profile" => aws.upstream_aws_profile.clone(),
        "upstream-aws-role" => aws.upstream_aws_role.clone(),
        "upstream-aws-session-name" => aws.upstream_aws_session_name.clone(),
        _ => None,
    }
}

fn list(items: &[impl ToString]) -> Option<String> {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    (!items.is_empty()).then(|| items.join(","))
}

fn choice(value: impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().to_owned())
}

/// No flag takes a secret, but people put them in URLs.
fn without_credentials(value: &str) -> String {
    let Some((scheme, rest)) = value.split_once("://") else { return value.to_owned() };
    let rest = match rest.rsplit_once('@').map(|(account, host)| (account.split_once(':'), host)) {
        Some((Some((user, _password)), host)) => format!("{user}:[hidden]@{host}"),
        _ => rest.to_owned(),
    };
    match rest.split_once('?') {
        Some((place, _query)) => format!("{scheme}://{place}?[hidden]"),
        None => format!("{scheme}://{rest}"),
    }
}
