//! Keeps weir from lending its credentials to a whole network by accident.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::Settings;
use crate::auth::AuthSettings;
use crate::net::tls::ListenTlsSettings;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Security")]
pub(crate) struct SecuritySettings {
    /// Take the brokers, TLS and SASL from a Java or librdkafka client's file. Other settings
    /// override it
    #[arg(long, value_name = "FILE")]
    upstream_properties: Option<PathBuf>,

    /// Take the login from the KafkaClient section of this JAAS file [default: as Java finds it]
    #[arg(long, value_name = "FILE")]
    upstream_jaas: Option<PathBuf>,

    /// Lend weir's credentials to anyone who can reach a --listen address beyond loopback
    #[arg(long)]
    allow_unauthenticated_clients: bool,

    #[command(flatten)]
    pub listen: ListenTlsSettings,

    #[command(flatten)]
    pub logins: AuthSettings,
}

pub(super) fn check(settings: &Settings) -> Result<()> {
    ensure!(
        settings.cluster.listen_sni.is_none() || settings.security.listen.listen_cert.is_some(),
        "--listen-sni needs TLS: add --listen-cert"
    );
    guard_identity(settings)
}

fn guard_identity(Settings { server, dial, security, .. }: &Settings) -> Result<()> {
    let has_identity = dial.login.upstream_sasl.is_some()
        || dial.tls.upstream_cert.is_some()
        || dial.tunnel.upstream_proxy_password_file.is_some();
    let is_open = !server.listen.ip().to_canonical().is_loopback()
        && security.listen.listen_client_ca.is_none()
        && !security.logins.takes_logins();
    if has_identity && is_open && !security.allow_unauthenticated_clients {
        bail!(
            "anyone who can reach {} could use weir's credentials: listen on 127.0.0.1, ask for \
             client certificates with --listen-client-ca or for logins with --listen-users, or add \
             --allow-unauthenticated-clients",
            server.listen
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::environment::SECRETS;
    use super::super::{Inputs, definitions};
    use super::*;
    use crate::net::Dialer;
    use crate::net::secrets::Watcher;

    fn settings(flags: &str, variables: &[(&str, &str)]) -> Result<Settings> {
        let variables =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let flags = definitions().get_matches_from(flags.split_whitespace());
        let loaded = Inputs::with_variables(&flags, variables).load()?;
        assert_eq!(loaded.warnings(), [""; 0]);
        Ok(loaded.settings)
    }

    #[test]
    fn an_identity_is_not_lent_to_a_network_by_accident() {
        let identities =
            ["--upstream-sasl plain", "--upstream-cert c", "--upstream-proxy-password-file p"];
        for (listen, is_allowed) in [
            ("127.0.0.2:9", true),
            ("[::1]:9", true),
            ("[::ffff:127.0.0.1]:9", true),
            ("0.0.0.0:9", false),
            ("[::]:9", false),
            ("192.0.2.1:9", false),
            ("192.0.2.1:9 --listen-cert c", false),
            ("192.0.2.1:9 --listen-cert c --listen-client-ca c", true),
            ("192.0.2.1:9 --listen-users u", true),
            ("192.0.2.1:9 --allow-unauthenticated-clients", true),
            ("192.0.2.1:9 --allow-unauthenticated-clients=false", false),
        ] {
            for identity in identities {
                let flags = format!("{identity} --listen {listen}");
                assert_eq!(settings(&flags, &[]).is_ok(), is_allowed, "{flags}");
            }
            assert!(settings(&format!("--upstream-tls --listen {listen}"), &[]).is_ok());
        }
    }

    /// As far as that can be told without the service: a dialer reads its files and sends nothing.
    #[test]
    fn each_recipe_in_the_manual_is_complete() {
        let folder = tempfile::tempdir().unwrap();
        let own = rcgen::generate_simple_self_signed(["app".to_owned()]).unwrap();
        let [pem, secret] =
            ["pem", "secret"].map(|name| folder.path().join(name).display().to_string());
        std::fs::write(&pem, own.cert.pem() + &own.signing_key.serialize_pem()).unwrap();
        std::fs::write(&secret, "hunter2\n").unwrap();

        let manual = include_str!("../../docs/security.md").replace("\\\n", "").replace('"', "");
        let recipes = manual.lines().filter_map(|line| line.strip_prefix("weir run --upstream "));
        let recipes: Vec<&str> = recipes.collect();
        assert_eq!(recipes.len(), 9);
        for recipe in recipes {
            let words = recipe.split_whitespace().map(|word| match word.starts_with('/') {
                true if word.contains('.') => &pem,
                true => &secret,
                false => word,
            });
            let flags =
                format!("--upstream-ca {pem} --upstream {}", words.collect::<Vec<_>>().join(" "));
            let Settings { dial, cluster, .. } = settings(&flags, &[]).expect(recipe);
            let (seeds, mut watcher) = (cluster.seeds().unwrap(), Watcher::default());
            Dialer::new(&dial, &seeds, None, &Default::default(), &mut watcher).expect(recipe);
        }
    }

    #[test]
    fn each_secret_variable_stands_in_for_the_file_flag_of_its_name() {
        for name in SECRETS {
            let (variable, field) = ([(name, "hunter2")], name[5..].to_lowercase() + "_file");
            let alone = format!("{:?}", settings("", &variable).unwrap());
            assert!(alone.contains(&format!(" {field}: Some({name})")), "{alone}");
            assert!(!alone.contains("hunter2"));

            let flag = format!("--{} path", field.replace('_', "-"));
            let both = format!("{:?}", settings(&flag, &variable).unwrap());
            assert!(both.contains(&format!(" {field}: Some(path)")), "{both}");
        }
    }
}
