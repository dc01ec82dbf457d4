//! Tokens for Amazon MSK, signed with whatever credentials the AWS SDK's chain finds.

use std::error::Error;
use std::fmt;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::error::ErrorMetadata;
use bytes::Bytes;

use super::AwsSettings;
use crate::address::HostPort;
use crate::net::login::Credentials;
use crate::net::login::tokens::{Token, Tokens};
use crate::net::secrets::{Secret, Watcher, printable};
use crate::net::tls::WebTls;
use crate::net::web::Web;
use crate::sasl::msk;

impl AwsSettings {
    /// The credentials, and what to check if a broker refuses them.
    pub(in crate::net::login) fn credentials(
        &self,
        seeds: &[HostPort],
        watcher: &mut Watcher,
    ) -> Result<(Credentials, String)> {
        ensure!(
            self.upstream_aws_session_name.is_none() || self.upstream_aws_role.is_some(),
            "--upstream-aws-session-name needs a role: add --upstream-aws-role"
        );
        let region = self.region(seeds)?;
        let advice = format!("check that the AWS identity may kafka-cluster:Connect in {region}");
        let tls = WebTls::new(None, None, "SSL_CERT_FILE", watcher)?;
        let settings = self.clone();
        let tokens = Tokens::new(async move || settings.issue(&region, &tls).await)?;
        Ok((Credentials::Issued(tokens), advice))
    }

    fn region(&self, seeds: &[HostPort]) -> Result<String> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let region = (self.upstream_aws_region.clone())
            .or_else(|| seeds.iter().find_map(|seed| msk::region_of(&seed.host)).map(str::to_owned))
            .or_else(|| variable("AWS_REGION"))
            .or_else(|| variable("AWS_DEFAULT_REGION"))
            .context(
                "the brokers' names do not give their AWS region: add --upstream-aws-region",
            )?;
        ensure!(
            !region.is_empty()
                && region.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-')),
            "`{region}` is not an AWS region: give one such as eu-west-1 in --upstream-aws-region"
        );
        Ok(region)
    }

    async fn issue(&self, region: &str, tls: &WebTls) -> Result<Token> {
        let found = self.provider(region, tls).await?.provide_credentials().await;
        let credentials = found.map_err(|error| self.explain(&error))?;
        let now = SystemTime::now();
        let expires = now + msk::TOKEN_LIFETIME;
        let expires = credentials.expiry().map_or(expires, |sooner| sooner.min(expires));
        Ok(Token {
            text: Secret::new(&msk::token(credentials, region, now)?),
            expires: Some(expires),
        })
    }

    /// Made afresh for each token, since a provider reads AWS's files only once.
    async fn provider(&self, region: &str, tls: &WebTls) -> Result<SharedCredentialsProvider> {
        let tls = tls.clone();
        let http = http_client_fn(move |settings, _| {
            // The SDK asks for a short deadline when it looks for an instance's role.
            let connect_deadline = settings.connect_timeout().unwrap_or(Web::CONNECT_DEADLINE);
            SharedHttpConnector::new(Web { tls: tls.clone(), tunnel: None, connect_deadline })
        });
        let (behavior, region) = (BehaviorVersion::latest(), Region::new(region.to_owned()));
        let mut loader =
            aws_config::defaults(behavior).http_client(http.clone()).region(region.clone());
        if let Some(profile) = &self.upstream_aws_profile {
            // The chain would prefer keys in the environment, which are another identity.
            let config = ProviderConfig::without_region()
                .with_behavior_version(Some(behavior))
                .with_http_client(http)
                .with_region(Some(region));
            let named = ProfileFileCredentialsProvider::builder().configure(&config);
            let named = named.profile_name(profile).build();
            loader = loader.profile_name(profile).credentials_provider(named);
        }
        let config = loader.load().await;
        let Some(role) = &self.upstream_aws_role else {
            return config.credentials_provider().context("the AWS SDK has no credential chain");
        };
        // The session name is part of the identity, and a new identity needs new connections.
        let session = self.upstream_aws_session_name.as_deref().unwrap_or("weir");
        let role = AssumeRoleProvider::builder(role).session_name(session).configure(&config);
        Ok(SharedCredentialsProvider::new(role.build().await))
    }

    fn explain(&self, error: &CredentialsError) -> anyhow::Error {
        match (error, &self.upstream_aws_profile) {
            (CredentialsError::CredentialsNotLoaded(_), None) => anyhow!(
                "weir found no AWS credentials: give it a role, or set AWS_PROFILE, \
                 or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ),
            (CredentialsError::CredentialsNotLoaded(_), Some(profile)) => anyhow!(
                "weir found no AWS credentials in the profile `{}`: \
                 add it to AWS's config files, or name no profile",
                printable(profile)
            ),
            _ => anyhow!(
                "weir could not get AWS credentials ({}): \
                 try the same identity and role with `aws sts get-caller-identity`",
                printable(&root_cause(error))
            ),
        }
    }
}

/// The SDK wraps a cause in layers that say nothing, and prints some causes as Rust values.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error);
    if let Some(answer) = root.downcast_ref::<ErrorMetadata>() {
        let code = answer.code().unwrap_or("with an error");
        return format!("AWS answered {code}: {}", answer.message().unwrap_or("no reason given"));
    }
    let text = root.to_string();
    match text.split_once(" {").and_then(|(words, _)| words.rsplit_once(' ')) {
        Some((words, _type_name)) => words.trim_end_matches([':', '.']).to_owned(),
        None => text,
    }
}

/// The SDK's own HTTP client would bring a second TLS library.
impl HttpConnector for Web {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let web = self.clone();
        let exchange = async move {
            let request = request.try_into_http1x()?;
            let request =
                request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
            let host = request.uri().host().unwrap_or_default().to_owned();
            let reply = web.send(request).await.map_err(|error| anyhow!("{host} {error:#}"))?;
            anyhow::Ok(HttpResponse::try_from(reply.map(SdkBody::from))?)
        };
        HttpConnectorFuture::new(async {
            exchange.await.map_err(|error| ConnectorError::io(error.into()))
        })
    }
}

impl fmt::Debug for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Web").finish_non_exhaustive()
    }
}
