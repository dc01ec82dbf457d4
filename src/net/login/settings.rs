use std::path::PathBuf;

use anyhow::{Result, bail};

use super::aws::AwsSettings;
use super::oauth::OauthSettings;
use crate::net::secrets::Source;
use crate::sasl::Extension;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Logging in to the brokers")]
pub(crate) struct LoginSettings {
    /// Log in to the brokers on the clients' behalf
    #[arg(long, value_name = "MECHANISM", ignore_case = true)]
    pub upstream_sasl: Option<Mechanism>,

    /// The user name for PLAIN or SCRAM
    #[arg(long, value_name = "NAME", value_parser = Source::flag("--upstream-username"))]
    pub upstream_username: Option<Source>,

    /// The password for PLAIN or SCRAM; or set WEIR_UPSTREAM_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub upstream_password_file: Option<Source>,

    /// An extension to send with OAUTHBEARER or SCRAM, such as logicalCluster=lkc-1; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    pub upstream_sasl_extension: Vec<Extension>,

    #[command(flatten)]
    pub oauth: OauthSettings,

    #[command(flatten)]
    pub aws: AwsSettings,

    #[command(flatten)]
    pub kerberos: KerberosSettings,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct KerberosSettings {
    /// The keytab to get Kerberos tickets with, in place of a ticket cache
    #[arg(long, value_name = "FILE")]
    pub upstream_kerberos_keytab: Option<PathBuf>,

    /// The ticket cache that kinit writes [default: KRB5CCNAME, or /tmp/krb5cc_UID]
    #[arg(long, value_name = "FILE")]
    pub upstream_kerberos_cache: Option<PathBuf>,

    /// Whom to log in as [default: the first in the keytab, or the cache's owner]
    #[arg(long, value_name = "PRINCIPAL")]
    pub upstream_kerberos_principal: Option<String>,

    /// The first part of the brokers' principals [default: kafka]
    #[arg(long, value_name = "NAME")]
    pub upstream_kerberos_service: Option<String>,

    /// The file that names the KDCs [default: as Java finds it, or KRB5_CONFIG, or /etc/krb5.conf]
    #[arg(long, value_name = "FILE")]
    pub upstream_kerberos_config: Option<PathBuf>,
}

impl KerberosSettings {
    fn first_given(&self) -> Option<&'static str> {
        first_given([
            ("--upstream-kerberos-keytab", self.upstream_kerberos_keytab.is_some()),
            ("--upstream-kerberos-cache", self.upstream_kerberos_cache.is_some()),
            ("--upstream-kerberos-principal", self.upstream_kerberos_principal.is_some()),
            ("--upstream-kerberos-service", self.upstream_kerberos_service.is_some()),
            ("--upstream-kerberos-config", self.upstream_kerberos_config.is_some()),
        ])
    }
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mechanism {
    Plain,
    #[value(name = "scram-sha-256")]
    ScramSha256,
    #[value(name = "scram-sha-512")]
    ScramSha512,
    #[value(name = "oauthbearer")]
    OauthBearer,
    #[value(alias = "aws_msk_iam")]
    AwsMskIam,
    GoogleIam,
    #[value(alias = "kerberos")]
    Gssapi,
}

impl Mechanism {
    /// Its name in a SaslHandshake.
    pub fn on_the_wire(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
            Self::OauthBearer | Self::AwsMskIam | Self::GoogleIam => "OAUTHBEARER",
            Self::Gssapi => "GSSAPI",
        }
    }
}

impl LoginSettings {
    /// Refuses a credential that would go unused, since its owner expects it to be sent.
    pub(super) fn check(&self) -> Result<()> {
        use Mechanism::*;
        let by_password = [Plain, ScramSha256, ScramSha512];
        let with_extensions = [OauthBearer, ScramSha256, ScramSha512];
        let password = first_given([
            ("--upstream-username", self.upstream_username.is_some()),
            ("the upstream password", self.upstream_password_file.is_some()),
        ]);
        let extension =
            first_given([("--upstream-sasl-extension", !self.upstream_sasl_extension.is_empty())]);
        for (given, suited, names) in [
            (password, &by_password[..], "plain, scram-sha-256 or scram-sha-512"),
            (extension, &with_extensions, "oauthbearer"),
            (self.oauth.first_given(), &[OauthBearer], "oauthbearer"),
            (self.aws.first_given(), &[AwsMskIam], "aws-msk-iam"),
            (self.kerberos.first_given(), &[Gssapi], "gssapi"),
        ] {
            if let Some(setting) = given
                && self.upstream_sasl.is_none_or(|chosen| !suited.contains(&chosen))
            {
                bail!("{setting} would go unused: remove it, or set --upstream-sasl to {names}");
            }
        }
        Ok(())
    }
}

pub(super) fn first_given<const N: usize>(
    flags: [(&'static str, bool); N],
) -> Option<&'static str> {
    flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}
