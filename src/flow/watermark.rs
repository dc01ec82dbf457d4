//! High and low marks. The gap between them keeps a busy connection from pausing on every frame.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks {
    pub high: usize,
    pub low: usize,
}

/// A level that trips on reaching the high mark, and resets on falling to the low one.
#[derive(Debug, Default)]
pub(crate) struct Watermark {
    level: usize,
    tripped: bool,
}

impl Watermark {
    pub fn level(&self) -> usize {
        self.level
    }

    pub fn is_tripped(&self) -> bool {
        self.tripped
    }

    pub fn set(&mut self, level: usize, marks: Marks) {
        self.level = level;
        self.tripped = level >= marks.high || (self.tripped && level > marks.low);
    }
}
