//! Each file goes to the client that it was written for and to weir, and both must connect.

use std::process::Command;

use proto_tests::clients::librdkafka::scenarios;
use proto_tests::clients::{Librdkafka, Run};
use proto_tests::kafka::{Jvm, Release};
use proto_tests::pki::Folder;
use proto_tests::weir::{Launch, Weir};
use serde_json::json;

use super::stage::*;
use crate::parts::assertions::endpoint;
use crate::parts::checks::{SECRET, assert_no_secret, assert_serves, talkative};
use crate::parts::kdc::{OTHER_REALM, REALM};
use crate::parts::keys::make;
use crate::parts::proxy::http_proxy;

const PLAIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN";
const KERBEROS: &str = "security.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=kafka";
const PROVIDERS: &str = "org.apache.kafka.common.config.provider";

#[derive(Clone, Copy)]
enum Client {
    Java,
    Kcat,
    Spring,
}

struct Setup {
    listener: &'static str,
    lines: String,
    /// Those of the JVM, which weir finds in the same variable.
    options: String,
}

impl Setup {
    fn new(listener: &'static str, lines: String) -> Self {
        Self { listener, lines, options: String::new() }
    }

    fn protocol(&self) -> &str {
        if self.listener == SASL { "SASL_PLAINTEXT" } else { "SSL" }
    }

    fn check(&self, client: Client, folder: &Folder) {
        let seed = STAGE.seed(self.listener);
        let servers = match client {
            Client::Spring => "spring.kafka.bootstrap-servers",
            Client::Java | Client::Kcat => "bootstrap.servers",
        };
        let file = folder.write("client.properties", format!("{servers}={seed}\n{}\n", self.lines));
        let variables = [
            (
                "JAVA_TOOL_OPTIONS",
                format!("-Djava.security.krb5.conf={} {}", STAGE.kdc.config, self.options),
            ),
            ("KRB5_CONFIG", STAGE.kdc.config.clone()),
            ("KRB5CCNAME", folder.path("kcat.cache")),
            ("APP_USER", "app".to_owned()),
            ("SPRING_KAFKA_SECURITY_PROTOCOL", self.protocol().to_owned()),
        ];
        let (mut command, args) = match client {
            Client::Java => {
                let class = "org.apache.kafka.tools.ClusterTool";
                let args =
                    format!("list-endpoints --bootstrap-server {seed} --command-config {file}");
                (Jvm::command(&Release::get(Release::LATEST).libs(), class), args)
            }
            Client::Kcat => (Command::new("kcat"), format!("-F {file} -L -m 30")),
            Client::Spring => (
                Jvm::command(&Release::spring_client().classpath(), "weir.SpringClient"),
                format!("--spring.config.location=file:{file}"),
            ),
        };
        let said =
            Run::spawn(command.args(args.split(' ')).envs(variables.clone()), "").finish().concat();
        assert!(said.contains(seed.split_once(':').unwrap().1), "{said}");

        let mut weir = Weir::upstream(&seed).args(["--upstream-properties", &file]);
        if self.listener == ODD {
            weir = weir.flags(format!("--upstream-map {seed}={}", STAGE.kafka.bootstrap(ODD)));
        }
        assert_connects(
            variables.into_iter().fold(weir, |weir, (name, value)| weir.env(name, value)),
        );
    }
}

fn assert_connects(weir: Launch) {
    let weir = talkative(weir).start();
    assert_serves(&weir);
    assert_no_secret(&weir);
    assert_eq!(weir.log().lines_with(&["WARN"]), [""; 0]);
}

macro_rules! table {
    ($($name:ident: $client:ident, $setup:expr,)*) => {$(
        #[test]
        fn $name() {
            let (folder, setup): (_, fn(&Folder) -> Setup) = (Folder::default(), $setup);
            setup(&folder).check(Client::$client, &folder);
        }
    )*};
}

table! {
    jks_stores_with_a_key_password_and_no_trust_password: Java, |folder| {
        let (own, ca) = (STAGE.ca.issue(&["app"]), &STAGE.ca.file);
        let keys = make(folder, &format!("openssl pkcs12 -export -in {} -name app -passout pass:{SECRET} -out OUT", own.file));
        let keys = make(folder, &format!(
            "keytool -importkeystore -srckeystore {keys} -srcstorepass {SECRET} -srcalias app -destkeystore OUT \
             -deststoretype JKS -deststorepass {SECRET}-store -destkeypass {SECRET}-key"
        ));
        let trust = format!("keytool -importcert -noprompt -file {ca} -storetype JKS -keystore OUT -storepass {SECRET}");
        Setup::new(MUTUAL, format!(
            "security.protocol=SSL\nssl.truststore.location={}\nssl.keystore.location={keys}\n\
             ssl.keystore.password={SECRET}-store\nssl.key.password={SECRET}-key",
            make(folder, &trust)
        ))
    },
    a_brokers_own_certificate_trusted_by_java: Java, |_| {
        let trust = format!("ssl.truststore.type=PEM\nssl.truststore.location={}", STAGE.self_signed);
        Setup::new(OWN_CA, format!("security.protocol=SSL\n{trust}"))
    },
    a_brokers_own_certificate_trusted_by_librdkafka: Kcat, |_| {
        Setup::new(OWN_CA, format!("security.protocol=ssl\nssl.ca.location={}", STAGE.self_signed))
    },
    a_name_with_an_underscore: Java, |folder| Setup {
        options: format!("-Djdk.net.hosts.file={}", folder.write("hosts", format!("127.0.0.1 {ODD_NAME}"))),
        ..Setup::new(ODD, format!(
            "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location={}\n\
             ssl.endpoint.identification.algorithm=",
            STAGE.ca.file
        ))
    },
    config_providers_and_settings_that_only_brokers_use: Java, |folder| {
        let secrets = folder.write("secrets", format!("kafka_password={SECRET}"));
        folder.write("mechanism", "PLAIN");
        Setup::new(SASL, format!(
            "config.providers=env,f,dir\nconfig.providers.env.class={PROVIDERS}.EnvVarConfigProvider\n\
             config.providers.f.class={PROVIDERS}.FileConfigProvider\n\
             config.providers.dir.class={PROVIDERS}.DirectoryConfigProvider\n\
             security.protocol=SASL_PLAINTEXT\nsasl.mechanism=${{dir:{}:mechanism}}\nsasl.oauthbearer.clock.skew.seconds=9\n\
             sasl.jaas.config={SECURITY}.plain.PlainLoginModule required username=\"${{env:APP_USER}}\" \
             password=\"${{f:{secrets}:kafka_password}}\";",
            folder.path("")
        ))
    },
    a_jaas_file: Java, |folder| {
        let jaas = format!("KafkaClient {{\n  {SECURITY}.plain.PlainLoginModule required\n  username=\"app\" // ours\n  password=\"{SECRET}\";\n}};");
        Setup { options: jaas_option(folder, &jaas), ..Setup::new(SASL, PLAIN.to_owned()) }
    },
    a_keytab_in_a_jaas_line: Java, |_| {
        let keytab = STAGE.kdc.add("java", REALM, "");
        let login = format!("useKeyTab=true storeKey=true keyTab=\"{keytab}\" principal=\"java@{REALM}\"");
        Setup::new(SASL, format!("{KERBEROS}\nsasl.mechanism=GSSAPI\nsasl.jaas.config={KRB5} {login};"))
    },
    a_ticket_cache_in_a_jaas_file_and_no_mechanism: Java, |folder| {
        let cache = STAGE.kdc.kinit("person", &STAGE.kdc.add("person", REALM, ""), "");
        let jaas = format!("KafkaClient {{ {KRB5} useTicketCache=true ticketCache=\"{cache}\"; }};");
        Setup { options: jaas_option(folder, &jaas), ..Setup::new(SASL, KERBEROS.to_owned()) }
    },
    librdkafkas_keytab_from_a_trusted_realm: Kcat, |_| {
        let keytab = STAGE.kdc.add("visitor", OTHER_REALM, "");
        Setup::new(SASL, format!("{KERBEROS}\nsasl.kerberos.keytab={keytab}\nsasl.kerberos.principal=visitor@{OTHER_REALM}"))
    },
    spring_boots_login_with_a_placeholder_and_a_variable_that_overrides: Spring, |_| Setup::new(SASL, spring_login()),
    spring_boots_own_names_for_stores: Spring, |folder| {
        let own = STAGE.ca.issue(&["app"]);
        let keys = make(folder, &format!("openssl pkcs12 -export -in {} -passout pass:{SECRET} -out OUT", own.file));
        Setup::new(MUTUAL, format!(
            "spring.kafka.ssl.trust-store-type=PEM\nspring.kafka.ssl.trust-store-location=file:{}\n\
             spring.kafka.ssl.key-store-type=PKCS12\nspring.kafka.ssl.keyStoreLocation=file://{keys}\n\
             app.secret={SECRET}\nspring.kafka.ssl.key-store-password=${{app.secret}}",
            STAGE.ca.file
        ))
    },
    a_client_assertion: Java, |folder| with_assertion(folder, "client_assertion", "ClientCredentials"),
    the_jwt_bearer_grant: Java, |folder| with_assertion(folder, "assertion", "JwtBearer"),
}

/// A variable must correct its protocol.
fn spring_login() -> String {
    format!(
        "spring.kafka.security.protocol=SSL\n\
         spring.kafka.properties.sasl.mechanism=PLAIN\nspring.kafka.properties.sasl.jaas.config=\
         {SECURITY}.plain.PlainLoginModule required username='${{APP_USER:app}}' password='{SECRET}';"
    )
}

fn jaas_option(folder: &Folder, text: &str) -> String {
    format!("-Djava.security.auth.login.config={}", folder.write("jaas.conf", text))
}

fn with_assertion(folder: &Folder, by: &'static str, retriever: &str) -> Setup {
    let key = make(folder, "openssl genpkey -algorithm RSA -out OUT");
    let template = folder.write(
        "template.json",
        json!({"header": {"kid": "1"}, "payload": {"team": "a"}}).to_string(),
    );
    let url = endpoint(&key, by, json!({"iss": "app", "sub": "app", "aud": "idp", "team": "a"}));
    let (oauth, allowed) = ("sasl.oauthbearer", "-Dorg.apache.kafka.sasl.oauthbearer.allowed");
    let lines = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n{oauth}.token.endpoint.url={url}\n\
         sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required;\n\
         sasl.login.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler\n\
         {oauth}.jwt.retriever.class={SECURITY}.oauthbearer.{retriever}JwtRetriever\n\
         {oauth}.assertion.private.key.file={key}\n{oauth}.assertion.template.file={template}\n\
         {oauth}.assertion.claim.iss=app\n{oauth}.assertion.claim.sub=app\n{oauth}.assertion.claim.aud=idp"
    );
    Setup {
        listener: SASL,
        lines,
        options: format!("{allowed}.urls={url} {allowed}.files={key},{template}"),
    }
}

#[test]
fn an_assertion_may_be_signed_with_a_curve_and_by_flags() {
    let folder = Folder::default();
    let key =
        make(&folder, "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out OUT");
    let url = endpoint(&key, "client_assertion", json!({"iss": "app"}));
    assert_connects(Weir::upstream(STAGE.seed(SASL)).flags(format!(
        "--upstream-sasl oauthbearer --upstream-oauth-url {url} --upstream-oauth-assertion-key {key} \
         --upstream-oauth-assertion-issuer app"
    )));
}

#[test]
fn a_client_works_through_spring_boots_file_and_an_http_proxy() {
    let (folder, seed) = (Folder::default(), STAGE.seed(SASL));
    let file = format!("spring.kafka.bootstrap-servers={seed}\n{}", spring_login());
    // The broker has this name only at the proxy.
    let addr = STAGE.kafka.nodes()[0].addr(SASL);
    let proxy = http_proxy(vec![("kafka.test:9092".to_owned(), addr), (seed, addr)]);
    let weir = Weir::upstream("kafka.test:9092")
        .args(["--upstream-properties", &folder.write("application.properties", file)])
        .flags(format!("--upstream-proxy http://me@{proxy}"))
        .env("SPRING_KAFKA_SECURITY_PROTOCOL", "SASL_PLAINTEXT")
        .env("WEIR_UPSTREAM_PROXY_PASSWORD", SECRET)
        .start();
    scenarios::round_trip(
        &Librdkafka::new(weir.addr()),
        "proxied",
        &[("enable.idempotence", "true")],
    );
}
