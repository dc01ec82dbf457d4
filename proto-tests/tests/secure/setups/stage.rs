//! One Kafka node with the certificates, names and logins that in-house clusters have.

use std::fs;
use std::sync::LazyLock;

use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::pki::{Authority, Certificate, Folder};

use crate::parts::issuer::{AUDIENCE, ISSUER, jwks};
use crate::parts::kdc::{Kdc, REALM};
use crate::parts::keys::make;

pub const MUTUAL: &str = "MUTUAL";
/// With a certificate from `openssl req -x509`.
pub const OWN_CA: &str = "OWNCA";
/// Under a name that Java refuses as SNI.
pub const ODD: &str = "ODD";
pub const ODD_NAME: &str = "kafka_1.test";
/// PLAIN, OAUTHBEARER and GSSAPI, with no TLS. A login lasts three seconds.
pub const SASL: &str = "SASL";

pub const SECURITY: &str = "org.apache.kafka.common.security";
pub const KRB5: &str = "com.sun.security.auth.module.Krb5LoginModule required";

pub static STAGE: LazyLock<Stage> = LazyLock::new(Stage::start);

pub struct Stage {
    pub kafka: Cluster,
    pub ca: Authority,
    pub kdc: Kdc,
    /// The certificate of [`OWN_CA`].
    pub self_signed: String,
    _files: (Folder, Certificate),
}

impl Stage {
    fn start() -> Self {
        let (ca, kdc, folder) = (Authority::new("Kafka CA"), Kdc::start(), Folder::default());
        let (own, keytab) = (ca.issue(&["localhost"]), kdc.add("kafka/localhost", REALM, ""));
        let key = make(&folder, "openssl genpkey -algorithm RSA -out OUT");
        let request = format!(
            "openssl req -x509 -key {key} -subj /CN=localhost -addext subjectAltName=DNS:localhost -out OUT"
        );
        let self_signed = make(&folder, &request);
        let with_key = folder
            .write("own-ca.pem", [&key, &self_signed].map(|it| fs::read(it).unwrap()).concat());
        let jwks = format!("file://{}", folder.write("jwks.json", jwks()));
        let sasl = "listener.name.sasl";
        let properties = format!(
            "{}\nssl.keystore.type=PEM\nssl.truststore.type=PEM\nssl.keystore.location={}\nssl.truststore.location={}\n\
             listener.name.mutual.ssl.client.auth=required\nlistener.name.ownca.ssl.keystore.location={with_key}\n\
             {sasl}.sasl.enabled.mechanisms=PLAIN,OAUTHBEARER,GSSAPI\nconnections.max.reauth.ms=3000\n\
             {sasl}.plain.sasl.jaas.config={SECURITY}.plain.PlainLoginModule required user_app=hunter2;\n\
             {sasl}.oauthbearer.sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required;\n\
             {sasl}.oauthbearer.sasl.server.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler\n\
             sasl.oauthbearer.jwks.endpoint.url={jwks}\nsasl.oauthbearer.expected.audience={AUDIENCE}\n\
             sasl.oauthbearer.expected.issuer={ISSUER}\nsasl.kerberos.service.name=kafka\n\
             sasl.kerberos.principal.to.local.rules=RULE:[1:$1]\n\
             {sasl}.gssapi.sasl.jaas.config={KRB5} useKeyTab=true storeKey=true isInitiator=false \
             keyTab=\"{keytab}\" principal=\"kafka/localhost@{REALM}\";",
            Spec::NO_FENCING,
            own.file,
            ca.file
        );
        let listeners = [
            (MUTUAL, "SSL", "localhost"),
            (OWN_CA, "SSL", "localhost"),
            (ODD, "SSL", ODD_NAME),
            (SASL, "SASL_PLAINTEXT", "localhost"),
        ];
        let kafka = Cluster::start(Spec {
            node_ids: vec![1],
            listeners: listeners
                .map(|(name, protocol, host)| Listener::new(name, protocol).advertised_as(host))
                .into(),
            properties: vec![properties],
            jvm_flags: vec![
                format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}"),
                format!("-Djava.security.krb5.conf={}", kdc.config),
            ],
            ..Spec::default()
        });
        Self { kafka, ca, kdc, self_signed, _files: (folder, own) }
    }

    pub fn seed(&self, listener: &str) -> String {
        let host = if listener == ODD { ODD_NAME } else { "localhost" };
        format!("{host}:{}", self.kafka.nodes()[0].addr(listener).port())
    }
}
