use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crate::lock::lock;

/// When the certificates in use run out, by the name of the flag that gives them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Certificates(Arc<Mutex<BTreeMap<&'static str, SystemTime>>>);

impl Certificates {
    pub fn note(&self, expiries: impl IntoIterator<Item = (&'static str, SystemTime)>) {
        lock(&self.0).extend(expiries);
    }

    pub fn expiries(&self) -> BTreeMap<&'static str, SystemTime> {
        lock(&self.0).clone()
    }
}
