//! Changes to a frame, kept as spans until the frame is written.

use std::borrow::Cow;
use std::ops::Range;

use super::Pass;
use super::filter::{Objection, Request};
use crate::wire::{Api, LENGTH_BYTES, Reader, RequestHead};

/// Where a request's header has its API key and version.
const API_AND_VERSION: Range<usize> = 4..8;

/// Spans of a frame and the bytes that take their place. One that overlaps an earlier one is left
/// out. The session corrects the frame's length. A filter that changes a request's API or version
/// must turn the reply back.
#[derive(Debug, Default)]
pub(crate) struct Edits {
    spans: Vec<(Range<usize>, Cow<'static, [u8]>)>,
}

impl Edits {
    pub fn replace(&mut self, span: Range<usize>, bytes: impl Into<Cow<'static, [u8]>>) {
        let place = self.spans.partition_point(|(other, _)| other.end <= span.start);
        if self.spans.get(place).is_none_or(|(next, _)| next.start >= span.end) {
            self.spans.insert(place, (span, bytes.into()));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Passes on the input up to the end of the last span, and returns how much input that was.
    #[inline]
    pub(super) fn apply(&mut self, pass: &mut Pass<'_>) -> usize {
        if self.is_empty() {
            return 0;
        }
        self.spans.drain(..).fold(0, |done, (span, bytes)| {
            done + pass.forward(span.start - done) + pass.replace(span.len(), bytes)
        })
    }
}

/// What has arrived of a frame, as one editor after another changes it.
#[derive(Debug)]
pub(super) struct Draft<'a> {
    /// Copied only if an editor must see the work of the one before.
    bytes: Cow<'a, [u8]>,
    /// How much input those bytes stand for.
    arrived: usize,
    size: usize,
    pub edits: Edits,
}

impl<'a> Draft<'a> {
    pub fn new(arrived: &'a [u8], size: usize) -> Self {
        Self { bytes: arrived.into(), arrived: arrived.len(), size, edits: Edits::default() }
    }

    /// Lets `edit` see and change the request that this draft began as.
    pub fn offer<T>(
        &mut self,
        request: &Request<'_>,
        edit: impl FnOnce(&Request<'_>, &mut Edits) -> Result<T, Objection>,
    ) -> Result<T, Objection> {
        if matches!(self.bytes, Cow::Borrowed(_)) && self.edits.is_empty() {
            return edit(request, &mut self.edits);
        }
        let (arrived, size, edits) = self.revise();
        let head = RequestHead::read(arrived, size)?;
        edit(&Request { head, size, arrived, is_alone: request.is_alone, now: request.now }, edits)
    }

    /// Where to put edits whose spans are those of the input, unless its bytes have moved.
    pub fn edits_of_input(&mut self) -> Option<&mut Edits> {
        matches!(self.bytes, Cow::Borrowed(_)).then_some(&mut self.edits)
    }

    /// The API and version that a request now has, if the edits may have changed them.
    pub fn edited_header(&mut self) -> Option<(Api, i16)> {
        let first = self.edits.spans.first();
        let is_touched = first.is_some_and(|(span, _)| span.start < API_AND_VERSION.end);
        if !is_touched && matches!(self.bytes, Cow::Borrowed(_)) {
            return None;
        }
        let mut header = Reader::new(self.revise().0.get(API_AND_VERSION)?, false);
        Some((Api(header.i16().ok()?), header.i16().ok()?))
    }

    /// The bytes and the frame's size after the edits so far, and where to put further ones.
    pub fn revise(&mut self) -> (&[u8], usize, &mut Edits) {
        if !self.edits.is_empty() {
            self.correct_length();
            let mut pass = Pass::new(&self.bytes);
            self.edits.apply(&mut pass);
            pass.forward(usize::MAX);
            self.bytes = pass.output().collect::<Vec<_>>().concat().into();
        }
        (&self.bytes, self.size, &mut self.edits)
    }

    /// Passes on the frame at least up to its last edit, and returns how much input that took.
    pub fn send(mut self, pass: &mut Pass<'_>) -> usize {
        if let Cow::Borrowed(_) = self.bytes {
            self.correct_length();
            return self.edits.apply(pass);
        }
        self.revise();
        pass.replace(self.arrived, self.bytes.into_owned())
    }

    fn correct_length(&mut self) {
        let spans = self.edits.spans.iter();
        let size = spans.fold(self.size, |size, (span, bytes)| size + bytes.len() - span.len());
        if std::mem::replace(&mut self.size, size) != size {
            let length = (size - LENGTH_BYTES) as u32;
            self.edits.replace(0..LENGTH_BYTES, length.to_be_bytes().to_vec());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME: &[u8] = b"\0\0\0\x06abcdef";

    #[test]
    fn a_patch_leaves_the_bytes_around_it_where_they_are() {
        let (mut draft, mut pass) = (Draft::new(FRAME, FRAME.len()), Pass::new(FRAME));
        draft.edits.replace(6..7, b"C");
        assert_eq!(draft.send(&mut pass), 7);
        pass.forward(usize::MAX);
        let pieces: Vec<_> = pass.output().collect();
        assert_eq!(pieces.concat(), b"\0\0\0\x06abCdef");
        assert!(std::ptr::eq(pieces[0], &FRAME[..6]) && std::ptr::eq(pieces[2], &FRAME[7..]));
    }

    #[test]
    fn each_editor_sees_the_work_of_the_last_and_the_length_follows() {
        let (mut draft, mut pass) = (Draft::new(&FRAME[..8], FRAME.len()), Pass::new(FRAME));
        draft.edits.replace(4..5, b"AAA");
        let (seen, size, edits) = draft.revise();
        assert_eq!((seen, size), (&b"\0\0\0\x08AAAbcd"[..], 12));
        edits.replace(8..9, b"");
        assert_eq!(draft.send(&mut pass), 8);
        pass.forward(usize::MAX);
        assert_eq!(pass.output().collect::<Vec<_>>().concat(), b"\0\0\0\x07AAAbdef");
    }
}
