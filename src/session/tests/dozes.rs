//! weir sleeps through the middle of a large frame, and never past its end.

use super::frames::{self, Contents, asking};
use super::link::Link;
use crate::session::Side;
use crate::wire::Api;

#[test]
fn no_wait_is_for_more_than_the_rest_of_the_frame() {
    let said = Contents { records: vec![Some(9_000); 30], ..Contents::default() };
    let frames = [
        (Side::Client, frames::produce(2, 1, 270_000)),
        (Side::Broker, said.reply(Api::FETCH, 16, 1)),
    ];
    for (from, frame) in frames {
        for piece in [37, 9_011, 100_000] {
            let (mut link, mut left, mut longest) = (Link::new(""), frame.len(), 0);
            link.client_sends(asking(Api::FETCH, 16, 1));
            for bytes in frame.chunks(piece) {
                link.arrive(from, bytes);
                left -= bytes.len();
                let awaited = link.socket(from).wakes_at as usize;
                assert!(awaited <= left.max(1), "{awaited} awaited with {left} to come");
                longest = longest.max(awaited);
            }
            assert!(longest > 100_000, "{from:?} never dozed");
        }
    }
}

#[test]
fn a_wait_under_tls_allows_for_a_record_that_is_all_but_read() {
    let mut link = Link::new("");
    link.socket(Side::Client).is_encrypted = true;
    let request = frames::produce(0, 1, 300_000);
    link.client_sends(&request[..1000]);
    let surely_to_come = request.len() - 1000 - 16_384;
    assert!((250_000..=surely_to_come).contains(&(link.socket(Side::Client).wakes_at as usize)));
}

#[test]
fn the_timer_ends_the_wait_for_a_peer_that_has_slowed_down() {
    let mut link = Link::new("");
    link.client_sends(&frames::produce(0, 1, 300_000)[..1000]);
    assert!(link.socket(Side::Client).wakes_at > 290_000);
    link.wait(10);
    assert_eq!(link.socket(Side::Client).wakes_at, 1);
}

#[test]
fn short_reads_do_not_sleep_on_bytes_that_have_arrived() {
    let mut link = Link::new("--buffer-memory 1MiB");
    let request = frames::produce(0, 1, 300_000);
    link.client_sends(&request[..200_000]);
    assert_eq!(link.bytes_from(Side::Client).len(), 200_000);
}
