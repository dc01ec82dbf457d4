//! Files and messages that MIT's tools do not write. proto-tests has the logins themselves.

use std::time::UNIX_EPOCH;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::crypto::{Key, Usage};
use super::der::{self, Der};
use super::messages::{Question, Ticket};
use super::*;
use crate::net::secrets::Files;

fn key(byte: u8) -> Key {
    Key::new(18, &[byte; 32]).unwrap()
}

fn ticket() -> Ticket {
    let name = Principal::ticket_granter("A", "A");
    Ticket {
        client: name.clone(),
        server: name,
        key: key(1),
        starts: UNIX_EPOCH,
        ends: UNIX_EPOCH,
        renewable_until: None,
        sealed: vec![],
    }
}

fn keytab_entry(user: u8, version: u8, kind: u8, key: &[u8]) -> Vec<u8> {
    let entry = [
        &[0, 1, 0, 1, b'A', 0, 1, user][..],
        &[0; 8],
        &[version, 0, kind, 0, key.len() as u8],
        key,
    ]
    .concat();
    [&(entry.len() as u32).to_be_bytes()[..], &entry].concat()
}

#[test]
fn a_keytab_gives_the_newest_keys_of_one_principal() {
    let hole = [0xFF, 0xFF, 0xFF, 0xFE, 0, 0].to_vec();
    let file = [
        vec![5, 2],
        keytab_entry(b'x', 9, 23, &[9; 16]),
        keytab_entry(b'y', 1, 18, &[1; 32]),
        hole,
        keytab_entry(b'y', 2, 17, &[3; 16]),
        keytab_entry(b'y', 2, 18, &[2; 32]),
    ]
    .concat();
    for name in ["y", "y@A"] {
        assert!(
            files::keytab(&file, Some(name)).unwrap().1
                == [key(2), Key::new(17, &[3; 16]).unwrap()]
        );
    }
    let refusal = |file, name| files::keytab(file, name).err().unwrap().to_string();
    assert!(refusal(&file, None).contains("aes256-cts-hmac-sha1-96"));
    assert_eq!(refusal(&file, Some("y@B")), "it has keys for x@A, but none for y@B");
    assert!(refusal(&file[..file.len() - 1], None).contains("damaged"));
}

#[test]
fn krb5_conf_is_read_as_people_write_it() {
    let folder = tempfile::tempdir().unwrap();
    let (main, more) = (folder.path().join("krb5.ini"), folder.path().join("b.conf"));
    std::fs::write(more, "[realms]\nB =\n{\nkdc = tcp/b\n}").unwrap();
    let text = format!(
        "\u{feff}includedir {}\r\n[realms] # ours\r\n A = {{\r\n  auth = {{\r\n kdc = no\r\n }}\r\n\tkdc=a1:89 ; near\r\n  \
         KDC = \"a2\"\r\n }}\r\n[domain_realm]\r\n.Example.com = A\r\neu.example.com = B\r\n",
        folder.path().display()
    );
    std::fs::write(&main, text).unwrap();
    let realms = Realms::read(&main, &mut Files::default()).unwrap();
    let kdcs = |realm| Vec::from_iter(realms.kdcs(realm).iter().map(ToString::to_string));
    assert_eq!([kdcs("A"), kdcs("B")].concat(), ["a1:89", "a2:88", "b:88"]);
    let hosts = ["k.example.com", "k.eu.example.com", "example.com"];
    assert_eq!(hosts.map(|host| realms.of_host(host)), [Some("A"), Some("B"), None]);
}

#[test]
fn a_broker_must_echo_weirs_time_under_the_tickets_key() {
    let verifies = |sealing: Key, is_echo: bool| {
        let (opening, message) = gss::Opening::new(&ticket()).unwrap();
        let (mechanism, request) = Der(&message).bytes().unwrap().split_at(11);
        let sealed = Der(&request[2..]).application(14).unwrap().field(4).unwrap();
        let plain = key(1).open(Usage::BrokerAuthenticator, sealed).unwrap();
        let said = |number| Der(&plain).application(2).unwrap().field(number).unwrap().0.to_vec();
        let time = if is_echo { said(5) } else { der::time(UNIX_EPOCH) };
        let secret = der::application(27, &der::fields([(0, time), (1, said(4))]));
        let reply = der::application(
            15,
            &der::fields([(2, sealing.seal(Usage::BrokerReply, &secret).unwrap())]),
        );
        opening.verify_broker(&der::application(0, &[mechanism, &[2, 0], &reply].concat()))
    };
    assert!(verifies(key(2), true).is_err() && verifies(key(1), false).is_err());
    let unsigned_offer = [&[5, 4, 1, 0xFF, 0, 12][..], &[0; 10], &[1; 16]].concat();
    assert!(verifies(key(1), true).unwrap().decline_protection(&unsigned_offer).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), ..ProptestConfig::default() })]

    #[test]
    fn numbers_and_lengths_read_back(number: u32, shift in 0..32, length in 0..70_000_usize) {
        let both = der::fields([(0, der::octets(&vec![7; length])), (1, der::integer(number >> shift))]);
        prop_assert_eq!(Der(&both).field(0).and_then(Der::bytes).map(<[u8]>::len), Some(length));
        prop_assert_eq!(Der(&both).field(1).and_then(Der::integer), Some(number >> shift));
    }

    #[test]
    fn noise_is_never_a_ticket_or_a_key(noise in prop::collection::vec(prop_oneof![0..3_u8, any::<u8>()], 0..90)) {
        let question = Question::to_renew(&ticket()).unwrap();
        let sealed_by_kdc = key(1).seal(Usage::LaterReply, &noise).unwrap();
        for sealed in [noise.clone(), der::fields([(2, der::octets(&noise))]), sealed_by_kdc] {
            prop_assert!(question.read_answer(&der::application(13, &der::fields([(6, sealed)]))).is_err());
        }
        prop_assert!(files::keytab(&[&[5, 2][..], &noise].concat(), None).is_err());
        prop_assert!(files::ticket_cache(&[&[5, 4][..], &noise].concat(), None).is_err());
    }
}
