mod error_replies;
mod landmarks;
mod properties;
pub mod samples;

use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request};

use super::Writer;

pub fn request<R: Request>(body: &R, version: i16) -> Vec<u8> {
    let header = RequestHeader::default().with_request_api_key(R::KEY);
    let header = header.with_request_api_version(version).with_correlation_id(7);
    framed(&header, R::header_version(version), body, version)
}

pub fn reply<R: Encodable + HeaderVersion>(body: &R, version: i16) -> Vec<u8> {
    let header = ResponseHeader::default().with_correlation_id(7);
    framed(&header, R::header_version(version), body, version)
}

fn framed(header: &impl Encodable, of_header: i16, body: &impl Encodable, version: i16) -> Vec<u8> {
    let mut bytes = Vec::new();
    header.encode(&mut bytes, of_header).unwrap();
    body.encode(&mut bytes, version).unwrap();
    with_length(&bytes)
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    let mut frame = Writer::frame(false);
    frame.raw(bytes);
    frame.into_frame(0)
}
