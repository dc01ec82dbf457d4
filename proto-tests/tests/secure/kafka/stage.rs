//! One Apache Kafka cluster for all of these tests, with a listener for each way of getting in.

use std::sync::LazyLock;

use proto_tests::clients::Librdkafka;
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::pki::{Authority, Certificate, Folder};
use proto_tests::weir::{Launch, Weir};

use crate::parts::issuer::{AUDIENCE, ISSUER, jwks};

pub const TLS: &str = "TLS";
pub const MUTUAL: &str = "MUTUAL";
/// Mutual TLS 1.2, where a refusal comes at another point of the handshake.
pub const OLDER: &str = "OLDER";
pub const EXPIRED: &str = "EXPIRED";
/// TLS, and all four mechanisms.
pub const SASL: &str = "SASL";
/// The same, with logins that last five seconds.
pub const BRIEF: &str = "BRIEF";
/// PLAIN alone and no TLS, with logins that last five seconds.
pub const BARE: &str = "BARE";

/// SCRAM's own rules would change this password, so it shows that weir follows Kafka's.
pub const PASSWORD: &str = "hunter2 ½";

pub static STAGE: LazyLock<Stage> = LazyLock::new(Stage::start);

pub struct Stage {
    pub kafka: Cluster,
    /// Signs the brokers' certificates, and those of the clients that they trust.
    pub ca: Authority,
    _files: (Folder, [Certificate; 2]),
}

impl Stage {
    fn start() -> Self {
        let (ca, folder) = (Authority::new("Kafka CA"), Folder::default());
        let (valid, expired) = (ca.issue(&["localhost"]), ca.issue_expired(&["localhost"]));
        let jwks = format!("file://{}", folder.write("jwks.json", jwks()));
        let mut properties = vec![
            Spec::NO_FENCING.to_owned(),
            "ssl.keystore.type=PEM\nssl.truststore.type=PEM".to_owned(),
            format!("ssl.keystore.location={}", valid.file),
            format!("ssl.truststore.location={}", ca.file),
            format!("listener.name.expired.ssl.keystore.location={}", expired.file),
            "listener.name.mutual.ssl.client.auth=required".to_owned(),
            "listener.name.older.ssl.client.auth=required".to_owned(),
            "listener.name.older.ssl.enabled.protocols=TLSv1.2".to_owned(),
            format!("sasl.oauthbearer.jwks.endpoint.url={jwks}"),
            format!("sasl.oauthbearer.expected.audience={AUDIENCE}"),
            format!("sasl.oauthbearer.expected.issuer={ISSUER}"),
            // The sample records are dated 1970.
            "log.retention.ms=-1".to_owned(),
        ];
        let all = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"];
        properties.extend(sasl_listener(SASL, &all, 0));
        properties.extend(sasl_listener(BRIEF, &all, 5000));
        properties.extend(sasl_listener(BARE, &["PLAIN"], 5000));

        let with_tls = [TLS, MUTUAL, OLDER, EXPIRED].map(|name| Listener::new(name, "SSL"));
        let with_both = [SASL, BRIEF].map(|name| Listener::new(name, "SASL_SSL"));
        let listeners = with_tls.into_iter().chain(with_both).map(|l| l.advertised_as("localhost"));
        let users = ["256", "512"].map(|bits| {
            ["--add-scram".to_owned(), format!("SCRAM-SHA-{bits}=[name=app,password={PASSWORD}]")]
        });
        let kafka = Cluster::start(Spec {
            listeners: listeners.chain([Listener::new(BARE, "SASL_PLAINTEXT")]).collect(),
            properties,
            format_args: users.concat(),
            jvm_flags: vec![format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}")],
            ..Spec::default()
        });
        Self { kafka, ca, _files: (folder, [valid, expired]) }
    }

    /// One broker's address on a listener, under the name in its certificate.
    pub fn seed(&self, listener: &str) -> String {
        format!("localhost:{}", self.kafka.nodes()[0].addr(listener).port())
    }

    pub fn weir(&self, listener: &str) -> Launch {
        Weir::upstream(self.seed(listener))
    }

    pub fn weir_with_tls(&self, listener: &str) -> Launch {
        self.weir(listener).args(["--upstream-tls", "--upstream-ca", &self.ca.file])
    }

    pub fn create_topic(&self, topic: &str) {
        Librdkafka::new(self.kafka.bootstrap(Listener::DIRECT)).admin().create_topic(topic);
    }
}

pub fn logging_in(weir: Launch, mechanism: &str, password: &str) -> Launch {
    weir.args(["--upstream-sasl", mechanism, "--upstream-username", "app"])
        .env("WEIR_UPSTREAM_PASSWORD", password)
}

fn sasl_listener(name: &str, mechanisms: &[&str], lifetime_ms: u32) -> Vec<String> {
    let security = "org.apache.kafka.common.security";
    let listener = format!("listener.name.{}", name.to_lowercase());
    let mut lines = vec![format!("{listener}.sasl.enabled.mechanisms={}", mechanisms.join(","))];
    for &mechanism in mechanisms {
        let prefix = format!("{listener}.{}", mechanism.to_lowercase());
        let module = match mechanism {
            "PLAIN" => {
                let in_latin_1 = PASSWORD.replace('½', "\\u00bd");
                format!(
                    "plain.PlainLoginModule required user_app=\"{in_latin_1}\" user_successor=hunter2"
                )
            }
            "OAUTHBEARER" => {
                let validator =
                    format!("{security}.oauthbearer.OAuthBearerValidatorCallbackHandler");
                lines.push(format!("{prefix}.sasl.server.callback.handler.class={validator}"));
                "oauthbearer.OAuthBearerLoginModule required".to_owned()
            }
            _ => "scram.ScramLoginModule required".to_owned(),
        };
        lines.push(format!("{prefix}.sasl.jaas.config={security}.{module};"));
        lines.push(format!("{prefix}.connections.max.reauth.ms={lifetime_ms}"));
    }
    lines
}
