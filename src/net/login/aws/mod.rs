//! The settings for Amazon MSK's IAM login.

#[cfg(feature = "aws")]
mod sdk;

use super::settings::first_given;

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct AwsSettings {
    /// The MSK cluster's region [default: from the brokers' names, or AWS_REGION]
    #[arg(long, value_name = "REGION")]
    pub upstream_aws_region: Option<String>,

    /// The profile in AWS's config files, in place of the SDK's credential chain
    #[arg(long, value_name = "NAME")]
    pub upstream_aws_profile: Option<String>,

    /// A role to assume with the credentials that were found
    #[arg(long, value_name = "ARN")]
    pub upstream_aws_role: Option<String>,

    /// The session name for that role [default: weir]
    #[arg(long, value_name = "NAME")]
    pub upstream_aws_session_name: Option<String>,
}

impl AwsSettings {
    pub(super) fn first_given(&self) -> Option<&'static str> {
        first_given([
            ("--upstream-aws-region", self.upstream_aws_region.is_some()),
            ("--upstream-aws-profile", self.upstream_aws_profile.is_some()),
            ("--upstream-aws-role", self.upstream_aws_role.is_some()),
            ("--upstream-aws-session-name", self.upstream_aws_session_name.is_some()),
        ])
    }

    #[cfg(not(feature = "aws"))]
    pub(super) fn credentials(
        &self,
        _: &[crate::address::HostPort],
        _: &mut super::Watcher,
    ) -> anyhow::Result<(super::Credentials, String)> {
        anyhow::bail!("this weir was built without AWS: build it with the feature `aws`")
    }
}
