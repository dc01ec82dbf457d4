//! One walk over the bytes that were read from a side.

use std::borrow::Cow;
use std::io::IoSlice;
use std::ops::Range;

use crate::flow::Pause;

/// Input on its way to becoming output. The output is spans of the input with weir's own bytes
/// between them, so an edit copies nothing.
#[derive(Debug)]
pub(crate) struct Pass<'a> {
    input: &'a [u8],
    consumed: usize,
    /// The output up to the last edit.
    pieces: Vec<Piece>,
    /// The input from here to `consumed` follows `pieces` unchanged.
    unedited_from: usize,
    /// Output from earlier input has not been written either.
    is_behind_output: bool,
}

#[derive(Debug)]
enum Piece {
    Input(Range<usize>),
    Own(Cow<'static, [u8]>),
}

/// Why a pass ended. Input that it did not consume must be offered again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// Nothing more can be done without more input.
    Hungry,
    /// Write the output and pass again.
    Again,
    /// The gate is closed. Pass again after the next wake-up.
    Paused,
}

/// What became of a try to start on a frame, or on its next piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    Hungry,
    Again,
    Wait(Pause),
}

impl Progress {
    pub fn reason(self) -> Option<Pause> {
        if let Self::Wait(reason) = self { Some(reason) } else { None }
    }

    /// `None` if the pass can go on.
    pub fn stop(self) -> Option<Stop> {
        match self {
            Self::Done => None,
            Self::Hungry => Some(Stop::Hungry),
            Self::Again => Some(Stop::Again),
            Self::Wait(_) => Some(Stop::Paused),
        }
    }
}

impl<'a> Pass<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, consumed: 0, pieces: Vec::new(), unedited_from: 0, is_behind_output: false }
    }

    pub fn behind_output_if(self, is_behind_output: bool) -> Self {
        Self { is_behind_output, ..self }
    }

    pub fn consumed(&self) -> usize {
        self.consumed
    }

    pub fn has_output(&self) -> bool {
        self.is_behind_output || self.consumed > self.unedited_from || !self.pieces.is_empty()
    }

    /// Whether the output differs from the input that was consumed.
    pub fn is_edited(&self) -> bool {
        self.unedited_from > 0 || !self.pieces.is_empty()
    }

    /// Lends the output in the form that a vectored write takes.
    pub fn with_output<T>(&self, write: impl FnOnce(&mut [IoSlice<'_>]) -> T) -> T {
        if self.pieces.is_empty() {
            return write(&mut [IoSlice::new(&self.input[self.unedited_from..self.consumed])]);
        }
        write(&mut self.output().map(IoSlice::new).collect::<Vec<_>>())
    }

    pub fn output(&self) -> impl Iterator<Item = &[u8]> {
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Input(span) => &self.input[span.clone()],
            Piece::Own(bytes) => &**bytes,
        });
        let last = &self.input[self.unedited_from..self.consumed];
        pieces.chain(Some(last).filter(|last| !last.is_empty()))
    }

    #[inline(always)]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.input[self.consumed..]
    }

    /// The next `most` bytes, or as many of them as have arrived.
    pub(super) fn next(&self, most: usize) -> &'a [u8] {
        self.rest().get(..most).unwrap_or(self.rest())
    }

    /// Passes on up to `most` bytes unchanged, and returns how many.
    pub(super) fn forward(&mut self, most: usize) -> usize {
        let length = self.next(most).len();
        self.consumed += length;
        length
    }

    /// Throws away up to `most` bytes, and returns how many.
    pub(super) fn discard(&mut self, most: usize) -> usize {
        self.replace(most, Vec::new())
    }

    /// Passes on `bytes` in place of up to `most` bytes, and returns how many those were.
    pub(super) fn replace(&mut self, most: usize, bytes: impl Into<Cow<'static, [u8]>>) -> usize {
        let (old, new) = (self.next(most), bytes.into());
        if *old == *new {
            return self.forward(most);
        }
        if self.consumed > self.unedited_from {
            self.pieces.push(Piece::Input(self.unedited_from..self.consumed));
        }
        if !new.is_empty() {
            self.pieces.push(Piece::Own(new));
        }
        self.consumed += old.len();
        self.unedited_from = self.consumed;
        old.len()
    }
}
