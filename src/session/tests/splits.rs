//! However a stream is split, and wherever it pauses, the output is the same.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::frames::{self, Contents, asking, contents, kinds};
use super::link::Link;
use super::seeded;
use crate::session::Side;
use crate::wire::Api;

const TIGHT: &str =
    "--in-flight-requests-high 2 --in-flight-bytes-high 90 --broker-produce-bytes 8";

/// A request, and the broker's reply to it if it sees the request and answers.
#[derive(Clone, Debug)]
enum Exchange {
    Answered((Api, i16), Contents),
    Unacknowledged(usize),
    TooNewApiVersions,
    Opaque(usize),
}

impl Exchange {
    fn frames(&self, id: i32) -> (Vec<u8>, Vec<u8>) {
        match self {
            &Self::Answered((api, version), ref said) => {
                (asking(api, version, id), said.reply(api, version, id))
            }
            &Self::Unacknowledged(size) => (frames::produce(id, 0, size), vec![]),
            Self::TooNewApiVersions => {
                (frames::request(Api::API_VERSIONS, 99, id, &[1; 300]), vec![])
            }
            &Self::Opaque(size) => (
                frames::request(Api(200), 0, id, &vec![1; size]),
                frames::framed(&[&id.to_be_bytes()[..], &vec![2; size]].concat()),
            ),
        }
    }
}

fn exchanges(longest_records: usize) -> impl Strategy<Value = Vec<Exchange>> {
    let exchange = prop_oneof![
        6 => (select(kinds()), contents(longest_records)).prop_map(|(k, said)| Exchange::Answered(k, said)),
        1 => (22..900_usize).prop_map(Exchange::Unacknowledged),
        1 => Just(Exchange::TooNewApiVersions),
        1 => (0..900_usize).prop_map(Exchange::Opaque),
    ];
    vec(exchange, 1..8)
}

/// Plays the exchanges in pieces of the given sizes, and returns what each side receives.
fn play(flags: &str, exchanges: &[Exchange], sizes: &[usize]) -> [Vec<u8>; 2] {
    let (requests, replies): (Vec<_>, Vec<_>) =
        exchanges.iter().zip(0..).map(|(e, id)| e.frames(id)).unzip();
    let (requests, mut link) = (requests.concat(), Link::new(flags));
    let (mut asked, mut answered) = (0, 0);
    for &size in sizes.iter().cycle() {
        let piece = &requests[asked..(asked + size).min(requests.len())];
        link.client_sends(piece);

        let received = frames::split(link.bytes_from(Side::Client));
        let due =
            received.iter().flat_map(|request| replies[usize::from(request[11])].iter().copied());
        let answer: Vec<u8> = due.skip(answered).take(size).collect();
        link.broker_sends(&answer);

        assert_eq!(link.closed, None);
        (asked, answered) = (asked + piece.len(), answered + answer.len());
        if piece.is_empty() && answer.is_empty() {
            break;
        }
    }
    assert!(link.session.is_idle());
    assert_eq!(link.session.shared().memory.used(), 0);
    assert_eq!(link.session.broker().load.produce.budget.used(), 0);
    [Side::Client, Side::Broker].map(|side| link.bytes_from(side).to_vec())
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn byte_by_byte(exchanges in exchanges(20)) {
        prop_assert_eq!(play(TIGHT, &exchanges, &[1]), play("", &exchanges, &[1 << 20]));
    }

    #[test]
    fn in_pieces_of_any_size(exchanges in exchanges(9000), sizes in vec(1..4000_usize, 3..9)) {
        let whole = play("", &exchanges, &[1 << 20]);
        prop_assert_eq!(&play("", &exchanges, &sizes), &whole);
        prop_assert_eq!(&play(TIGHT, &exchanges, &sizes), &whole);

        let forwarded = exchanges.iter().zip(0..).filter(|(e, _)| !matches!(e, Exchange::TooNewApiVersions));
        prop_assert_eq!(&whole[0], &forwarded.flat_map(|(e, id)| e.frames(id).0).collect::<Vec<_>>());
    }
}
