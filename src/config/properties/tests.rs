use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::config::Settings;

const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
const OAUTH: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";

/// Everything that weir takes from a file, secrets included, in one line.
fn meaning(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    meaning_beside(Layers::default(), bytes)
}

fn meaning_beside(mut layers: Layers, bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &bytes).unwrap();
    let read = || {
        let read = &mut |path: &Path| Files::default().read(path);
        offer(file.path(), read, &mut layers)?;
        offer_jaas(read, &mut layers)?;
        let Settings { cluster, dial, .. } = layers.settings()?;
        let (tls, login, warnings) = (dial.tls, dial.login, layers.warnings);
        let (oauth, aws) = (login.oauth, login.aws);

        let mut words: Vec<String> = Vec::new();
        words.extend(cluster.seeds().iter().flatten().map(ToString::to_string));
        words.extend(tls.upstream_tls.then(|| "tls".to_owned()));
        words.extend(tls.upstream_skip_name_check.then(|| "any-name".to_owned()));
        words.extend(tls.upstream_tls_min_version.map(|version| format!("{version:?}")));
        words.extend(login.upstream_sasl.map(|mechanism| format!("{mechanism:?}")));
        for (name, source) in [
            ("ca", tls.upstream_ca),
            ("ca-password", tls.upstream_ca_password_file),
            ("cert", tls.upstream_cert),
            ("key", tls.upstream_key),
            ("key-password", tls.upstream_key_password_file),
            ("user", login.upstream_username),
            ("password", login.upstream_password_file),
            ("token", oauth.upstream_oauth_token_file),
            ("id", oauth.upstream_oauth_client_id),
            ("secret", oauth.upstream_oauth_client_secret_file),
            ("web-ca", oauth.upstream_oauth_ca),
        ] {
            words.extend(match source {
                Some(Source::File(path)) => Some(format!("{name}@{}", path.display())),
                Some(value) => {
                    Some(format!("{name}<{}>", Files::default().secret(&value)?.expose()))
                }
                None => None,
            });
        }
        words.extend(oauth.upstream_oauth_url.into_iter().chain(oauth.upstream_oauth_scope));
        words.extend(aws.upstream_aws_profile.into_iter().chain(aws.upstream_aws_role));
        words.extend(login.upstream_sasl_extension.iter().map(ToString::to_string));
        words.extend(warnings);
        anyhow::Ok(words.join(" "))
    };
    let anonymous = |text: String| text.replace(file.path().to_str().unwrap(), "FILE");
    read().map(anonymous).map_err(|error| anonymous(format!("{error:#}")))
}

fn confluent() -> String {
    format!(
        "# Required connection configs\nbootstrap.servers=pkc-1.confluent.cloud:9092\n\
         security.protocol=SASL_SSL\nsasl.jaas.config={PLAIN} username='KEY' password='a/b+c=';\n\
         sasl.mechanism=PLAIN\nsession.timeout.ms=45000\nschema.registry.ssl.truststore.location=x\n"
    )
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = confluent();
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        clean.clone(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \t\n\n  "),
        clean.replace("# Required connection configs\n", "\u{feff}"),
        clean.replace(" username", " \\\r\n    username").replace(" password", "\\ \n\tpassword"),
        clean.replace("=SASL_SSL", " = \"sasl_ssl\"").replace("=PLAIN", ": 'plain'"),
        clean.replace("security.protocol", "SECURITY_PROTOCOL"),
        clean.replace("config=", "config=\"").replace(";\n", ";\"\n"),
        clean.replace(":9092", "\\:9092").replace("c='", "c\\='"),
        clean.replace(";\n", "\n"),
        format!("[default]\nsecurity.protocol=PLAINTEXT\n{clean}producer.security.protocol=SSL"),
    ];
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            meaning(&bytes).as_deref(),
            Ok("pkc-1.confluent.cloud:9092 tls Plain user<KEY> password<a/b+c=>"),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn each_services_file_is_understood() {
    let sasl = "security.protocol=SASL_SSL\nsasl.mechanism";
    for (file, meant) in [
        (
            format!(
                "{sasl}=PLAIN\nsasl.jaas.config={PLAIN} username=\"$ConnectionString\" \
                 password=\"Endpoint=sb://n.servicebus.windows.net/;SharedAccessKey=k=\";"
            ),
            "tls Plain user<$ConnectionString> \
             password<Endpoint=sb://n.servicebus.windows.net/;SharedAccessKey=k=>",
        ),
        (
            format!("{sasl}s=SCRAM-SHA-512\nsasl.username=u\nsasl.password=a\\n#\\\nssl.ca.location=probe"),
            "tls ScramSha512 user<u> password<a\\n#\\>",
        ),
        (
            format!("{sasl}=SCRAM-SHA-256\nsasl.jaas.config=ScramLoginModule required username=i password=h tokenauth=true;"),
            "tls ScramSha256 user<i> password<h> tokenauth=true",
        ),
        (
            format!(
                "{sasl}=AWS_MSK_IAM\nsasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule \
                 required awsProfileName=\"dev\" awsRoleArn=\"arn:aws:iam::1:role/r\";\n\
                 sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler"
            ),
            "tls AwsMskIam dev arn:aws:iam::1:role/r",
        ),
        (
            format!(
                "{sasl}=OAUTHBEARER\nsasl.jaas.config={OAUTH};\nsasl.login.callback.handler.class=\
                 software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
            ),
            "tls AwsMskIam",
        ),
        (
            format!(
                "{sasl}=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=https://idp/t\nsasl.jaas.config=\
                 {OAUTH} clientId='i' clientSecret='s' scope='kafka' extension_logicalCluster='lkc-1';"
            ),
            "tls OauthBearer id<i> secret<s> https://idp/t kafka logicalCluster=lkc-1",
        ),
        (
            format!(
                "{sasl}=OAUTHBEARER\nsasl.jaas.config={OAUTH} oauth.client.id=\"i\" oauth.client.secret=\"s\" \
                 oauth.token.endpoint.uri=\"https://idp/t\" oauth.ssl.truststore.location=\"/idp.crt\";"
            ),
            "tls OauthBearer id<i> secret<s> web-ca@/idp.crt https://idp/t",
        ),
        (
            format!(
                "{sasl}s=OAUTHBEARER\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=i\n\
                 sasl.oauthbearer.client.secret=s\nsasl.oauthbearer.token.endpoint.url=https://idp/t\n\
                 sasl.oauthbearer.extensions=a=1,b=2\\,3,c=4,5,"
            ),
            "tls OauthBearer id<i> secret<s> https://idp/t a=1 b=2,3 c=4,5",
        ),
        (
            format!("{sasl}=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file:///run/token"),
            "tls OauthBearer token@/run/token",
        ),
        (
            "security.protocol=SSL\nssl.truststore.location=/ca.p12\nssl.truststore.password=t\n\
             ssl.keystore.location=/user.p12\nssl.keystore.password=s\nssl.key.password=k\n\
             ssl.keystore.type=PKCS12\nssl.enabled.protocols=TLSv1.3\nssl.cipher.suites=\n\
             ssl.endpoint.identification.algorithm="
                .to_owned(),
            "tls any-name V1_3 ca@/ca.p12 ca-password<t> cert@/user.p12 key-password<s>",
        ),
        (
            "security.protocol=ssl\nssl.ca.pem=CA\nssl.certificate.location=/c\nssl.key.location=/k\n\
             ssl.key.password=k"
                .to_owned(),
            "tls ca<CA> cert@/c key@/k key-password<k>",
        ),
    ] {
        assert_eq!(meaning(&file).as_deref(), Ok(meant), "{file}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_fix() {
    for (line, fix) in [
        ("security.protocol=", "use PLAINTEXT, SSL"),
        ("security.protocol=SASL_SSL \\\n password=hunter2", "use PLAINTEXT, SSL"),
        ("security.protocol=SSL # prod", "comment on a line of its own"),
        ("securty.protocol=SSL", "write security.protocol"),
        ("sasl.mechanism=DIGEST-MD5", "use PLAIN, SCRAM"),
        ("ssl.cipher.suites=RC4", "weir offers only"),
        ("ssl.crl.location=/crl", "revocation"),
        ("ssl.enabled.protocols=TLSv1.1", "list TLSv1.2"),
        ("ssl.keystore.type=PKCS11", "PEM or PKCS#12"),
        ("ssl.engine.factory.class=Mine", "remove it"),
        ("enable.ssl.certificate.verification=false", "give the brokers' CA"),
        ("sasl.login.callback.handler.class=com.example.Mine", "cannot run a Java class"),
        ("sasl.oauthbearer.config=principal=admin", "--upstream-oauth-token-file"),
        ("sasl.jaas.config=LdapLoginModule required debug=true;", "use the login module"),
        ("sasl.jaas.config=PlainLoginModule required\n password=\"hunter2\";", "a backslash"),
        ("sasl.jaas.config=PlainLoginModule required password=\"a\"hunter2=\";", "close each"),
        ("sasl.jaas.config=PlainLoginModule required password=\"a\"hunter2=b;", "option number 2"),
        ("ssl.truststore.location=C:\\users\\ca.pem", "write a backslash as"),
    ] {
        let error = meaning(confluent() + line).unwrap_err();
        assert!(error.starts_with("FILE: line 8: ") && error.contains(fix), "{line}: {error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_file_never_falls_back_on_plaintext_in_silence() {
    let oauth = |option| {
        format!(
            "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n\
             sasl.oauthbearer.token.endpoint.url=https://idp/t\nsasl.jaas.config={OAUTH} {option};"
        )
    };
    for (file, said) in [
        (confluent().replace("security.protocol", "#"), "add security.protocol"),
        (confluent().replace("\ns", "\nquarkus.kafka.s"), "write it as security.protocol"),
        (confluent().replace("sasl.mechanism", "#"), "means Kerberos"),
        (confluent().replace("a/b+c=", "{{ CLUSTER_API_SECRET }}"), "is a placeholder"),
        (confluent().replace("a/b+c=", "Endpoint=sb://n/;Key=${env:KEY}"), "is a placeholder"),
        (oauth("scope='kafka:${STAGE}'"), "is a placeholder"),
        (oauth("extension_logicalCluster='${env:LKC}'"), "is a placeholder"),
        (
            "security.protocol=PLAINTEXT\nproducer.security.protocol=SSL".to_owned(),
            "line 2: weir cannot honour producer.security.protocol",
        ),
        ("kafka:\n  tls: true".to_owned(), "sets neither"),
    ] {
        let error = meaning(&file).unwrap_err();
        assert!(error.contains(said), "{file}: {error}");
    }
    let warned = meaning(confluent().replace("SASL_SSL", "SSL")).unwrap();
    assert!(warned.ends_with("is unused, as security.protocol has no SASL"), "{warned}");
}

#[test]
fn kafkas_providers_fill_in_values() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    fs::write(folder.path().join("all"), "db_key=no\r\ndb.key = from\\:file\r\nDB.KEY=no").unwrap();
    fs::write(folder.path().join("one"), "from folder\n").unwrap();
    let class = "config.providers.my-own.class=org.apache.kafka.common.config.provider";
    let (name, env) = (env!("CARGO_PKG_NAME"), "config.providers.env.param.allowlist.pattern");
    let paths = "config.providers.dir.param.allowed.paths";
    for (lines, placeholder, password) in [
        (String::new(), "k=${env:CARGO_PKG_NAME}/".to_owned(), Some(format!("k={name}/"))),
        (format!("{env}=CARGO_.*"), "${env:CARGO_PKG_NAME}".to_owned(), Some(name.to_owned())),
        (format!("{env}=CARGO"), "${env:CARGO_PKG_NAME}".to_owned(), None),
        (
            format!("{class}.FileConfigProvider"),
            format!("${{my-own:{at}/all:db.key}}"),
            Some("from:file".to_owned()),
        ),
        (format!("{class}.Vault"), format!("k=${{my-own:{at}/all:db.key}}"), None),
        (String::new(), format!("${{file:{at}/all:missing}}"), None),
        (format!("{paths}=/x, {at}"), format!("${{dir:{at}:one}}"), Some("from folder".to_owned())),
        (format!("{paths}={at}/x"), format!("${{dir:{at}:one}}"), None),
    ] {
        let meant = meaning(confluent().replace("a/b+c=", &placeholder) + &lines);
        match password {
            Some(password) => {
                assert!(meant.clone().unwrap().ends_with(&format!("<{password}>")), "{meant:?}")
            }
            None => assert!(meant.unwrap_err().contains("is a placeholder"), "{placeholder}"),
        }
    }
}

#[test]
fn spring_boots_file_is_understood() {
    let file = format!(
        "security.basic.enabled=true\nserver.ssl.key-store=x\napp.user=me\n\
         spring.kafka.bootstrapServers=${{NO_SUCH_BROKERS:kafka:9093}}\n\
         spring.kafka.properties[security.protocol]=SASL_SSL\nspring.kafka.security.protocol=SSL\n\
         spring.kafka.ssl.trust-store-location=file:/ca.jks\nspring.kafka.ssl.trust-store-password=t\n\
         spring.kafka.consumer.group-id=g\nspring.kafka.producer.properties.sasl.mechanism=PLAIN\n\
         spring.kafka.properties.sasl.jaas.config={PLAIN} username='${{app.user}}' password='${{CARGO_PKG_NAME}}';\n"
    );
    assert_eq!(
        meaning(&file).as_deref(),
        Ok("kafka:9093 tls Plain ca@/ca.jks ca-password<t> user<me> password<weir-proxy>")
    );
    for (line, said) in [
        ("spring.kafka.consumer.bootstrap-servers=other:1", "lines 4 and 12 give different"),
        ("spring.kafka.ssl.key-store-location=classpath:k.jks", "line 12: weir has no class path"),
        ("spring.kafka.ssl.bundle=kafka", "line 12: weir cannot honour spring.kafka.ssl.bundle"),
    ] {
        let error = meaning(file.clone() + line).unwrap_err();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn a_jaas_file_gives_the_login_that_the_properties_lack() {
    let jaas = tempfile::NamedTempFile::new().unwrap();
    let with = |text: &str, properties: &str| {
        fs::write(&jaas, text).unwrap();
        let mut layers = Layers::default();
        layers
            .offer("upstream-jaas", Origin::Flag, Ok(Value::word(jaas.path().display())))
            .unwrap();
        meaning_beside(layers, properties)
    };
    let text = format!(
        "\u{feff}// Ann's copy\r\nKafkaServer {{ {PLAIN} username=\"broker\"; }};\r\n/* KafkaClient {{ old }}; */\r\n\
         KafkaClient\r\n{{\r\n  {PLAIN}\r\n  username=\"me\" // ours\r\n  password=\"a}}//b\";\r\n}};\r\n"
    );
    let bare = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN";
    for text in [&text, &text.replace('\n', "")] {
        assert_eq!(with(text, bare).as_deref(), Ok("Plain user<me> password<a}//b>"));
    }
    assert!(
        with(&text, &confluent()).unwrap().contains("password<a/b+c=> --upstream-jaas is unused")
    );
    assert!(with(&text.replace("password", "pasword"), bare).unwrap_err().contains("line 5: "));
    assert!(with("KafkaServer { };", bare).unwrap_err().contains("no section `KafkaClient"));
}

fn password_from_a_variable() -> Layers {
    let mut layers = Layers::default();
    let password = Value::Secret(Source::fixed("WEIR_UPSTREAM_PASSWORD", "mine"));
    layers.offer("upstream-password-file", Origin::Flag, Ok(password)).unwrap();
    layers
}

#[test]
fn a_flag_or_variable_wins_over_the_file() {
    let file = confluent().replace("a/b+c=", "${env:SECRET}");
    let meant = meaning_beside(password_from_a_variable(), file).unwrap();
    assert!(meant.ends_with("user<KEY> password<mine>"), "{meant}");
}

fn latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

#[test]
fn an_undecodable_byte_is_harmless_where_weir_does_not_use_it() {
    let file = confluent().replace("a/b+c=", "pässword");
    for unused in ["# café\n", "client.id=café\n", "sasl.mechanism=café\n", "awsé\n"] {
        let meant = meaning([&latin_1(unused), file.as_bytes()].concat()).unwrap();
        assert!(meant.ends_with("password<pässword>"), "{unused}: {meant}");
    }
    let overridden = meaning_beside(password_from_a_variable(), latin_1(&file)).unwrap();
    assert!(overridden.ends_with("password<mine>"), "{overridden}");
}

#[test]
fn an_undecodable_byte_in_a_value_that_weir_uses_is_refused_with_its_line() {
    for line in [
        &format!("sasl.jaas.config={PLAIN} username='u' password='pässword';"),
        "ssl.truststore.location=/café.pem",
        "ssl.truststore.password=pässword",
        "bootstrap.servers=café:9092",
        "security.protocol=SSL\u{a0}",
        "\u{a0}\u{a0}\u{a0}\u{a0}ssl.truststore.location=/ca.pem",
    ] {
        let said = meaning(latin_1(&(confluent() + line))).unwrap_err();
        assert!(said.contains("line 8: ") && said.ends_with("save the file as UTF-8"), "{said}");
    }
}

#[test]
fn utf_16_without_a_byte_order_mark_is_refused_with_the_fix() {
    let bytes: Vec<u8> = confluent().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let said = meaning(bytes).unwrap_err();
    assert!(said.ends_with("saved as UTF-8"), "{said}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn any_password_survives_javas_two_layers_of_escapes(password in "x[ -~äß€😀]{0,24}") {
        let in_jaas = password.replace('\\', "\\\\").replace('"', "\\\"");
        let line = format!("sasl.jaas.config={PLAIN} password=\"{}\";", in_jaas.replace('\\', "\\\\"));
        let document = Document::parse(line.as_bytes(), &mut |_| unreachable!()).unwrap();
        prop_assert_eq!(document.filled_in(Setting::Password).unwrap(), password);
    }

    #[test]
    fn a_damaged_line_is_refused_or_read_but_never_panics(tail in "[a \"'“”=;\\\\u\n\u{a0}é]{0,30}") {
        if let Err(error) = Document::parse(format!("sasl.jaas.config={PLAIN} {tail}").as_bytes(), &mut |_| unreachable!()) {
            prop_assert!(error.to_string().starts_with("line 1: "), "{}", error);
        }
    }
}
