//! Any message of any API: the two ways to read it agree, and what weir makes of it is well formed.

use std::ops::Range;

use super::choices::Choices;
use crate::wire::{Api, ErrorCode, Landmark, Malformed, Message, Walker, Writer};

type Found<'a> = Vec<(Landmark<'a>, Range<usize>)>;

pub fn messages(input: &[u8]) {
    let mut choices = Choices(input);
    let (api, version) = (Api::in_slot(choices.below(Api::SLOTS)), choices.below(20) as i16);
    let (is_request, piece) = (choices.flag(), usize::from(choices.byte()) + 1);
    let mut frame = Writer::frame(false);
    if is_request {
        frame.i16(api.0).i16(version);
    }
    frame.i32(7).raw(choices.rest());
    check_message((api, version), is_request, &frame.into_frame(0), piece);
}

pub(crate) fn check_message(
    (api, version): (Api, i16),
    is_request: bool,
    frame: &[u8],
    piece: usize,
) {
    let start = if is_request { Walker::request } else { Walker::reply };
    let message =
        if is_request { Message::request(frame) } else { Message::reply(api, version, frame) };
    let Some(walker) = start(api, version, frame.len()) else { return assert!(message.is_err()) };

    let whole = landmarks(walker.clone(), frame, frame.len());
    assert_eq!(whole, landmarks(walker, frame, piece));
    match (&whole, message) {
        (Ok(_), Err(why)) => {
            // Only the walker looks into a tagged list of brokers, and it goes by the list's end.
            let may_have_tag = !is_request && matches!(api, Api::PRODUCE | Api::FETCH);
            assert!(may_have_tag, "only the walker takes it: {why}");
        }
        (Ok(found), Ok(message)) => {
            assert!(found.iter().all(|(_, span)| frame.get(span.clone()).is_some()));
            if is_request {
                check_error_replies(&message);
            }
        }
        (Err(why), Ok(_)) => {
            let may_have_tag = !is_request && matches!(api, Api::PRODUCE | Api::FETCH);
            assert!(may_have_tag || why.0.contains("host"), "only the walker refuses it: {why}");
        }
        (Err(_), Err(_)) => {}
    }
}

fn check_error_replies(request: &Message<'_>) {
    for code in [ErrorCode::TOPIC_AUTHORIZATION_FAILED, ErrorCode::UNKNOWN_SERVER_ERROR] {
        let reply = request.error_reply(code, Some("no"), usize::MAX).expect("a reply");
        let read = Message::reply(request.api, request.version, &reply).expect("a valid reply");
        assert_eq!(read.correlation_id, request.correlation_id);
        assert_eq!(request.error_reply(code, Some("no"), reply.len() - 1), None);
    }
}

/// Walks `frame` as it arrives in pieces, and never shows the walker what it calls opaque.
pub(crate) fn landmarks(
    mut walker: Walker,
    frame: &[u8],
    piece: usize,
) -> Result<Found<'_>, Malformed> {
    let (mut found, mut arrived) = (Vec::new(), 0);
    while arrived < frame.len() {
        walker.skip(usize::MAX);
        let start = walker.position();
        arrived = frame.len().min(arrived.max(start) + piece);
        walker.walk_spans(&frame[start..arrived], |landmark, span| found.push((landmark, span)))?;
        assert!(walker.is_at_tail() || arrived - walker.position() < 600, "too much must be held");
    }
    assert!(walker.is_at_tail(), "it waits for more");
    Ok(found)
}
