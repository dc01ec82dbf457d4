//! MSK IAM from the credentials to the wire. The signature itself is checked in `src/sasl/msk.rs`.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use proto_tests::pki::{Authority, Folder};
use proto_tests::ports::Ports;
use proto_tests::weir::{Launch, Weir};

use crate::parts::broker::{Broker, refuse};
use crate::parts::checks::{assert_no_secret, assert_not_ready, assert_stops, talkative};
use crate::parts::http::serve_http;

const MSK: &str = "b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com.test";
const KEYS: &str = "AWS_ACCESS_KEY_ID=AKIDSTATIC AWS_SECRET_ACCESS_KEY=hunter2";
const ROLE: &str = "--upstream-aws-role arn:aws:iam::123456789012:role/orders";
const ASSUMED: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials>\
    <AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>\
    <SessionToken>hunter2-session</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>\
    </Credentials></AssumeRoleResult></AssumeRoleResponse>";

/// Empties the environment, so that the SDK finds nothing of this machine's and asks nobody.
fn isolated(weir: Launch, variables: &str) -> Launch {
    let nothing = "env -i AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null \
        AWS_SHARED_CREDENTIALS_FILE=/dev/null";
    weir.through(format!("{nothing} {variables}").split_whitespace())
        .flags("--upstream-sasl aws-msk-iam")
}

/// The broker stands in for one of MSK's, under a name that gives a region.
fn weir(broker: &Broker, variables: &str) -> Launch {
    let weir = Weir::upstream(format!("{MSK}:9098"));
    isolated(weir.flags(format!("--upstream-map {MSK}:9098={}", broker.addr)), variables)
}

fn signed_url(weir: Launch, broker: &Broker) -> String {
    assert_no_secret(&talkative(weir).start());
    let message = broker.script().sasl_messages[0].clone();
    let token =
        message.strip_prefix("n,,\x01auth=Bearer ").unwrap().strip_suffix("\x01\x01").unwrap();
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap()
}

#[test]
fn keys_in_the_environment_sign_for_the_brokers_own_region() {
    let broker = Broker::admitting_anyone();
    let url = signed_url(weir(&broker, &format!("{KEYS} AWS_REGION=us-east-1")), &broker);
    assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action="), "{url}");
    assert!(url.contains("X-Amz-Credential=AKIDSTATIC%2F"), "{url}");
}

#[test]
fn the_profile_in_a_jaas_line_comes_before_keys_in_the_environment() {
    let (broker, folder) = (Broker::admitting_anyone(), Folder::default());
    let profiles =
        folder.write("aws", "[dev]\naws_access_key_id=AKIDDEV\naws_secret_access_key=hunter2");
    let properties = "security.protocol=SASL_PLAINTEXT\nsasl.jaas.config=\
        software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName=\"dev\";";
    let weir = weir(&broker, &format!("{KEYS} AWS_SHARED_CREDENTIALS_FILE={profiles}"));
    let url =
        signed_url(weir.args(["--upstream-properties", &folder.write("msk", properties)]), &broker);
    assert!(url.contains("X-Amz-Credential=AKIDDEV%2F"), "{url}");
}

#[test]
fn a_role_is_assumed_under_a_session_name_that_never_changes() {
    let (broker, ca) = (Broker::admitting_anyone(), Authority::new("Web CA"));
    let asked = Arc::<Mutex<String>>::default();
    let record = Arc::clone(&asked);
    let sts = serve_http(Some(ca.issue(&["127.0.0.1"]).server(None)), move |request| {
        *record.lock().unwrap() = request;
        (200, ASSUMED.to_owned())
    });
    let variables = format!("{KEYS} AWS_ENDPOINT_URL=https://{sts} SSL_CERT_FILE={}", ca.file);

    let url = signed_url(weir(&broker, &variables).flags(ROLE), &broker);
    assert!(url.contains("=ASIAROLE%2F") && url.contains("Token=hunter2-session"), "{url}");
    let asked = asked.lock().unwrap();
    assert!(
        asked.contains("Credential=AKIDSTATIC/") && asked.ends_with("RoleSessionName=weir"),
        "{asked}"
    );
}

#[test]
fn a_profile_may_assume_a_role_of_its_own() {
    let (broker, folder) = (Broker::admitting_anyone(), Folder::default());
    let sts = serve_http(None, |_| (200, ASSUMED.to_owned()));
    let profiles = "[dev]\naws_access_key_id=AKIDDEV\naws_secret_access_key=hunter2\n\
        [prod]\nsource_profile=dev\nrole_arn=arn:aws:iam::123456789012:role/orders";
    let profiles = folder.write("aws", profiles);
    let variables = format!("AWS_SHARED_CREDENTIALS_FILE={profiles} AWS_ENDPOINT_URL=http://{sts}");
    let url = signed_url(weir(&broker, &variables).flags("--upstream-aws-profile prod"), &broker);
    assert!(url.contains("=ASIAROLE%2F"), "{url}");
}

#[test]
fn a_role_that_is_denied_is_reported_in_awss_words() {
    let broker = Broker::admitting_anyone();
    let denial = "<ErrorResponse><Error><Code>AccessDenied</Code>\
        <Message>not authorized to perform sts:AssumeRole</Message></Error></ErrorResponse>";
    let sts = serve_http(None, |_| (403, denial.to_owned()));
    let weir = weir(&broker, &format!("{KEYS} AWS_ENDPOINT_URL=http://{sts}")).flags(ROLE);
    assert_not_ready(
        weir,
        &["AWS credentials (AWS answered AccessDenied: not authorized to perform sts:AssumeRole)"],
    );
}

#[test]
fn an_sts_that_is_down_or_is_not_sts_is_reported_in_plain_words() {
    let (broker, closed) = (Broker::admitting_anyone(), Ports::claim());
    let gateway = serve_http(None, |_| (403, "<html>Forbidden</html>".to_owned()));
    for (sts, words) in
        [(closed.addr(0), "(127.0.0.1 cannot be reached"), (gateway, "(AWS answered with an error")]
    {
        let weir = weir(&broker, &format!("{KEYS} AWS_ENDPOINT_URL=http://{sts}")).flags(ROLE);
        let weir = assert_not_ready(weir, &[&format!("could not get AWS credentials {words}")]);
        let why = weir.get("/readyz").1;
        assert!(!["{", "dispatch failure", "unhandled"].iter().any(|raw| why.contains(raw)));
    }
}

#[test]
fn a_denial_is_one_mistake_whatever_its_request_id() {
    let broker =
        Broker::judging(|_| refuse(&format!("[{:x}-1]: Access denied", fastrand::u64(..))));
    assert_not_ready(
        weir(&broker, KEYS),
        &["(Access denied)", "kafka-cluster:Connect in eu-west-1"],
    );
}

#[test]
fn missing_credentials_or_a_missing_region_name_the_fix() {
    let broker = Broker::admitting_anyone();
    assert_not_ready(weir(&broker, ""), &["found no AWS credentials", "AWS_PROFILE"]);
    let with_profile = weir(&broker, KEYS).flags("--upstream-aws-profile dev");
    assert_not_ready(with_profile, &["found no AWS credentials in the profile `dev`"]);
    assert_stops(isolated(Weir::upstream(broker.addr), KEYS), &["add --upstream-aws-region"]);
}
