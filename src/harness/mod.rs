//! The real relay and session between a pretend client and a pretend broker, for tests and fuzzers.

mod flags;
mod link;
mod socket;

pub use flags::Flags;
pub use link::Link;

pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as i32).to_be_bytes(), body].concat()
}

/// The whole frames at the start of `bytes`.
pub fn split(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while let Some(length) = bytes.first_chunk().map(|prefix| u32::from_be_bytes(*prefix)) {
        let Some(frame) = bytes.split_off(..4 + length as usize) else { break };
        frames.push(frame);
    }
    frames
}
