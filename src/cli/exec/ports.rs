//! Has the system choose each port that the user has not, so that many weirs can run at once.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;

use crate::config::{Loaded, Settings};
use crate::server::Reserved;

/// As many as `weir run` has by default.
const BROKER_PORTS: usize = 100;

/// Returns the settings with those ports, which stay bound so that nothing else can take them.
pub(super) fn choose(loaded: &Loaded) -> Result<(Settings, Reserved)> {
    let (mut settings, mut reserved) = (loaded.settings.clone(), Reserved::default());
    // The other ports then follow from it, as they do for `weir run`.
    if loaded.is_set("listen") {
        return Ok((settings, reserved));
    }
    let mut free = || reserved.add(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
    settings.server.listen = free()?;
    if !loaded.is_set("admin-listen") {
        settings.server.set_admin_listen(free()?);
    }
    if !loaded.is_set("broker-ports") && !loaded.is_set("listen-sni") {
        let ports = (0..BROKER_PORTS).map(|_| Ok(free()?.port()));
        settings.cluster.free_ports = ports.collect::<Result<_>>()?;
    }
    Ok((settings, reserved))
}
