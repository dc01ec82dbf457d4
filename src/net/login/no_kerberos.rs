//! Stands in for `kerberos` in a build without that feature.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::LoginError;
use super::conversation::Conversation;
use super::settings::KerberosSettings;
use crate::net::secrets::Watcher;
use crate::net::tunnel::Tunnel;

pub(super) enum Kerberos {}

impl Kerberos {
    pub fn new(_: &KerberosSettings, _: &Arc<Tunnel>, _: &mut Watcher) -> Result<Self> {
        bail!("this weir was built without Kerberos: build it with the feature `kerberos`")
    }

    pub async fn log_in(&self, _: &mut Conversation<'_>, _: &str) -> Result<(), LoginError> {
        match *self {}
    }
}
