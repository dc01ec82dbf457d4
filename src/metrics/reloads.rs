//! How reloading the settings has gone.

use super::Figure;

#[derive(Debug, Default)]
pub(crate) struct Reloads {
    pub succeeded: Figure,
    pub failed: Figure,
    /// 1 while the file is not what weir runs by.
    pub last_failed: Figure,
}

impl Reloads {
    pub fn record(&self, has_succeeded: bool) {
        if has_succeeded { &self.succeeded } else { &self.failed }.add(1);
        self.last_failed.set((!has_succeeded).into());
    }
}
