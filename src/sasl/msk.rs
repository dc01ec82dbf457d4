//! The token that Amazon MSK takes over OAUTHBEARER: a presigned URL in Base64.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

pub(crate) const TOKEN_LIFETIME: Duration = Duration::from_secs(900);

pub(crate) fn token(
    credentials: Credentials,
    region: &str,
    now: SystemTime,
) -> anyhow::Result<String> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(TOKEN_LIFETIME);
    let identity = credentials.into();
    let signer =
        v4::SigningParams::builder().identity(&identity).region(region).name("kafka-cluster");
    let signer = signer.time(now).settings(settings).build()?.into();

    let url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let request = SignableRequest::new("GET", &url, std::iter::empty(), SignableBody::empty())?;
    let signed = sign(request, &signer)?;
    let signature = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(signed.output().params())
        .append_pair("User-Agent", concat!("weir/", env!("CARGO_PKG_VERSION")))
        .finish();
    Ok(BASE64_URL_SAFE_NO_PAD.encode(format!("{url}&{signature}")))
}

/// The region in a broker's name, such as `b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com`.
pub(crate) fn region_of(host: &str) -> Option<&str> {
    let (front, _) = host.rsplit_once(".amazonaws.com")?;
    let mut labels = front.rsplit('.');
    let region = labels.next()?;
    labels.next()?.starts_with("kafka").then_some(region)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The URL's parts, but for the unsigned name of the program that made it. Their order has no meaning.
    fn parts(url: &str) -> BTreeSet<&str> {
        url.split(['?', '&']).filter(|part| !part.starts_with("User-Agent=")).collect()
    }

    fn signed_url(region: &str, session: Option<&str>) -> String {
        let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
        let credentials =
            Credentials::new("AKIDEXAMPLE", secret, session.map(str::to_owned), None, "test");
        let now = humantime::parse_rfc3339("2024-01-02T03:04:05Z").unwrap();
        String::from_utf8(
            BASE64_URL_SAFE_NO_PAD.decode(token(credentials, region, now).unwrap()).unwrap(),
        )
        .unwrap()
    }

    // The expected URLs are the decoded output of AWS's aws-msk-iam-sasl-signer-python 1.0.2, from
    // `generate_auth_token_from_credentials_provider` with the same credentials and botocore's clock fixed.
    #[test]
    fn the_token_matches_aws_own_signer() {
        let expected = "https://kafka.us-east-1.amazonaws.com/?Action=kafka-cluster%3AConnect\
            &X-Amz-Algorithm=AWS4-HMAC-SHA256\
            &X-Amz-Credential=AKIDEXAMPLE%2F20240102%2Fus-east-1%2Fkafka-cluster%2Faws4_request\
            &X-Amz-Date=20240102T030405Z&X-Amz-Expires=900&X-Amz-SignedHeaders=host\
            &X-Amz-Signature=d976a63334b2f60e682ba65032cd9e985cc525f9be809dba495984f866910124\
            &User-Agent=aws-msk-iam-sasl-signer-python%2F1.0.2";
        assert_eq!(parts(&signed_url("us-east-1", None)), parts(expected));
    }

    #[test]
    fn the_token_for_temporary_credentials_matches_aws_own_signer() {
        let expected = "https://kafka.eu-west-2.amazonaws.com/?Action=kafka-cluster%3AConnect\
            &X-Amz-Algorithm=AWS4-HMAC-SHA256\
            &X-Amz-Credential=AKIDEXAMPLE%2F20240102%2Feu-west-2%2Fkafka-cluster%2Faws4_request\
            &X-Amz-Date=20240102T030405Z&X-Amz-Expires=900&X-Amz-SignedHeaders=host\
            &X-Amz-Security-Token=session%2Ftoken%2Bwith%3Dsymbols\
            &X-Amz-Signature=8fbe7cb56db364e41f58e71ddc99f88ed37fe5ea695445058ba47e11f94e8fde\
            &User-Agent=aws-msk-iam-sasl-signer-python%2F1.0.2";
        assert_eq!(
            parts(&signed_url("eu-west-2", Some("session/token+with=symbols"))),
            parts(expected)
        );
    }

    #[test]
    fn broker_names_give_their_region() {
        assert_eq!(
            region_of("b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com"),
            Some("eu-west-1")
        );
        assert_eq!(
            region_of("boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com"),
            Some("us-east-2")
        );
        assert_eq!(region_of("b-1.x.y.c2.kafka.cn-north-1.amazonaws.com.cn"), Some("cn-north-1"));
        assert_eq!(region_of("balancer-1.eu-west-1.elb.amazonaws.com"), None);
        assert_eq!(region_of("kafka.example.com"), None);
    }
}
