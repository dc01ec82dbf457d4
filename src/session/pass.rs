//! One walk over the bytes that were read from a side.

use crate::metrics::Pause;

/// Input on its way to becoming output. Until something is edited, the output is the input.
#[derive(Debug)]
pub(crate) struct Pass<'a> {
    input: &'a [u8],
    consumed: usize,
    edited: Option<Vec<u8>>,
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
pub(super) enum Step {
    Done,
    Hungry,
    Again,
    Wait(Pause),
}

impl<'a> Pass<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, consumed: 0, edited: None }
    }

    pub fn consumed(&self) -> usize {
        self.consumed
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.input[self.consumed..]
    }

    pub fn output(&self) -> &[u8] {
        self.edited.as_deref().unwrap_or(&self.input[..self.consumed])
    }

    /// Passes on up to `most` bytes unchanged, and returns how many.
    pub(super) fn forward(&mut self, most: usize) -> usize {
        let bytes = self.rest().get(..most).unwrap_or(self.rest());
        if let Some(edited) = &mut self.edited {
            edited.extend_from_slice(bytes);
        }
        self.consumed += bytes.len();
        bytes.len()
    }

    /// Passes on `bytes` in place of up to `most` bytes, and returns how many those were.
    pub(super) fn replace(&mut self, most: usize, bytes: &[u8]) -> usize {
        let length = most.min(self.rest().len());
        if self.rest()[..length] == *bytes {
            return self.forward(length);
        }
        let edited = self.edited.get_or_insert_with(|| self.input[..self.consumed].to_vec());
        edited.extend_from_slice(bytes);
        self.consumed += length;
        length
    }
}
