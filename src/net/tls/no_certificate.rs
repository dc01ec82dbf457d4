//! Stands in for `certificate` in a build without the feature `certificates`.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use anyhow::{Result, bail};

pub(crate) enum Certificate {}

impl Certificate {
    pub fn read(_: &[u8]) -> Result<Self> {
        bail!("needs a weir that is built with the feature `certificates`")
    }

    pub fn lifetime(&self) -> RangeInclusive<SystemTime> {
        match *self {}
    }

    pub fn public_key(&self) -> &[u8] {
        match *self {}
    }

    pub fn holder(&self) -> Option<String> {
        match *self {}
    }
}
