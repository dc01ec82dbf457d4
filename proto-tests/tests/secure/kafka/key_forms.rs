//! Keys and stores as OpenSSL and keytool write them.

use std::fs;

use proto_tests::pki::{Certificate, Folder};
use proto_tests::weir::Launch;
use rcgen::KeyPair;

use super::stage::*;
use crate::parts::checks::{SECRET, assert_serves, assert_stops};
use crate::parts::keys::make;

fn certify(folder: &Folder, algorithm: &str) -> Certificate {
    let key = make(folder, &format!("openssl genpkey -algorithm {algorithm} -out OUT"));
    let key = KeyPair::from_pem(&fs::read_to_string(key).unwrap()).unwrap();
    STAGE.ca.issue_for(key, &["app"], Certificate::LAST_YEAR)
}

fn showing(cert: &str, password: &str) -> Launch {
    let weir = STAGE.weir_with_tls(MUTUAL).args(["--upstream-cert", cert]);
    weir.env("WEIR_UPSTREAM_KEY_PASSWORD", password)
}

#[test]
fn every_usual_form_of_key_gets_in() {
    let folder = Folder::default();
    let (rsa, ed25519) = (certify(&folder, "RSA"), certify(&folder, "ED25519"));
    let p384 = certify(&folder, "EC -pkeyopt ec_paramgen_curve:P-384");
    let encrypt = format!("pkcs8 -topk8 -passout pass:{SECRET}");
    for (own, conversion) in [
        (&rsa, "pkey".to_owned()),
        (&rsa, "pkey -traditional".to_owned()),
        (&rsa, "pkey -outform DER".to_owned()),
        (&p384, "ec".to_owned()),
        (&ed25519, "pkey -text".to_owned()),
        (&rsa, encrypt.clone()),
        (&p384, format!("{encrypt} -v2 des3")),
        (&p384, format!("{encrypt} -v2 aes128 -v2prf hmacWithSHA1 -outform DER")),
        (&rsa, format!("{encrypt} -v1 PBE-SHA1-3DES")),
    ] {
        let key = make(&folder, &format!("openssl {conversion} -in {} -out OUT", own.key_file));
        assert_serves(&showing(&own.cert_file, SECRET).args(["--upstream-key", &key]).start());
    }
}

/// Before OpenSSL 3.2, these commands give X.509 version 1.
#[test]
fn a_certificate_with_no_extensions_gets_in() {
    let folder = Folder::default();
    let (ca, ca_key) = (&STAGE.ca.file, folder.write("ca.key", STAGE.ca.key_pem()));
    let key = make(&folder, "openssl genpkey -algorithm RSA -out OUT");
    let request = make(&folder, &format!("openssl req -new -key {key} -subj /CN=app -out OUT"));
    let sign = format!("openssl x509 -req -in {request} -CA {ca} -CAkey {ca_key} -out OUT");
    assert_serves(&showing(&make(&folder, &sign), "").args(["--upstream-key", &key]).start());
}

#[test]
fn pkcs12_stores_get_in_through_a_properties_file() {
    let (folder, own, ca) = (Folder::default(), STAGE.ca.issue(&["app"]), &STAGE.ca.file);
    let export = format!(
        "openssl pkcs12 -export -in {} -certfile {ca} -passout pass:{SECRET} -out OUT",
        own.file
    );
    let by_openssl = make(&folder, &export);
    let by_keytool = format!(
        "keytool -importkeystore -srckeystore {by_openssl} -srcstorepass {SECRET} \
         -destkeystore OUT -deststorepass {SECRET}"
    );
    let trust =
        format!("keytool -importcert -noprompt -file {ca} -keystore OUT -storepass {SECRET}-ca");
    let trust = make(&folder, &trust);

    for keys in
        [make(&folder, &by_keytool), make(&folder, &format!("{export} -legacy")), by_openssl]
    {
        let file = format!(
            "security.protocol=SSL\nssl.truststore.location={trust}\nssl.truststore.password={SECRET}-ca\n\
             ssl.keystore.location={keys}\nssl.keystore.password={SECRET}\nssl.keystore.type=PKCS12"
        );
        let file = folder.write("client.properties", file);
        assert_serves(&STAGE.weir(MUTUAL).args(["--upstream-properties", &file]).start());
    }
}

#[test]
fn a_key_that_cannot_be_used_stops_weir_with_the_fix() {
    let (folder, own) = (Folder::default(), STAGE.ca.issue(&["app"]));
    let key = |how: &str, password| {
        let command = format!("openssl {how} -in {} -passout pass:{SECRET} -out OUT", own.key_file);
        showing(&own.cert_file, password).args(["--upstream-key", &make(&folder, &command)])
    };
    let wrong = ["cannot open", "with the password from WEIR_UPSTREAM_KEY_PASSWORD"];
    assert_stops(key("pkcs8 -topk8", "hunter2-wrong"), &wrong);
    assert_stops(key("pkcs8 -topk8 -v1 PBE-SHA1-3DES", "hunter2-wrong"), &wrong);
    assert_stops(key("pkcs8 -topk8", ""), &["add --upstream-key-password-file"]);
    assert_stops(key("pkcs8 -topk8 -v1 PBE-SHA1-2DES", SECRET), &["openssl pkcs8 -topk8"]);
    assert_stops(key("ec -aes256", SECRET), &["old encrypted form", "openssl pkcs8 -topk8"]);

    let store = format!("openssl pkcs12 -export -in {} -passout pass:{SECRET} -out OUT", own.file);
    let plainly = [&wrong[..], &["the file has another password"]].concat();
    assert_stops(showing(&make(&folder, &store), "hunter2-wrong"), &plainly);
    let bundle =
        format!("openssl crl2pkcs7 -nocrl -certfile {} -outform DER -out OUT", own.cert_file);
    assert_stops(showing(&make(&folder, &bundle), ""), &["is not PEM, DER, PKCS#12 or JKS"]);
    let jks = format!(
        "keytool -importcert -noprompt -file {} -storetype JKS -keystore OUT -storepass {SECRET}",
        own.cert_file
    );
    let jceks = make(&folder, &jks.replace("JKS", "JCEKS"));
    assert_stops(showing(&jceks, SECRET), &["JCEKS", "keytool -importkeystore"]);
    let jks = make(&folder, &jks);
    assert_stops(showing(&jks, SECRET), &["holds 0 keys"]);
    assert_stops(showing(&jks, "hunter2-wrong"), &plainly);

    let other = STAGE.ca.issue(&["app"]);
    let mismatched = showing(&own.cert_file, "").args(["--upstream-key", &other.key_file]);
    assert_stops(mismatched, &["does not belong to", "give the matching pair"]);
    assert_stops(showing(&own.cert_file, ""), &["holds no private key"]);
    assert_stops(
        showing(&STAGE.ca.issue_expired(&["app"]).file, ""),
        &["expired at 2021", "renew it"],
    );
}
