//! Finds the admin port of the weir that a command such as `top` runs beside.
//!
//! `weir exec` names it in a variable.
//! `kubectl exec` and `docker exec` hand on the container's variables, and its flags are those of
//! process 1. Together they give the settings that weir itself was started with.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::Command;

use crate::address::{HostMaybePort, HostPort, parse_port};
use crate::config::{self, ADMIN_VARIABLE, Inputs};

/// `HOST:PORT`, a URL, or a port alone for loopback.
pub(super) fn address(text: &str) -> Result<HostPort, String> {
    let text = text.trim().trim_start_matches("http://");
    let text = text.split('/').next().unwrap_or_default();
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(HostPort { host: Ipv4Addr::LOCALHOST.to_string(), port: parse_port(text)? });
    }
    let HostMaybePort { host, port } = text.parse()?;
    Ok(HostPort { host, port: port.ok_or("it has no port: write HOST:PORT")? })
}

pub(super) fn own_weir() -> Result<HostPort> {
    if let Some(text) = std::env::var(ADMIN_VARIABLE).ok().filter(|text| !text.trim().is_empty()) {
        return address(&text).map_err(|why| anyhow!("{ADMIN_VARIABLE} is wrong: {why}"));
    }
    let command_line = std::fs::read("/proc/1/cmdline").unwrap_or_default();
    admin_of(&command_line)
        .context("cannot find weir's admin port: give it, as in `weir top HOST:PORT`")
}

fn admin_of(command_line: &[u8]) -> Result<HostPort> {
    let run = config::with_flags(Command::new("run")).no_binary_name(true);
    let flags = run.try_get_matches_from(run_flags(command_line))?;
    let settings = Inputs::new(&flags).load()?.settings;
    let admin = settings.server.admin_listen(&[])?.context("--admin-listen is off")?;
    let ip = match admin.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    Ok(HostPort { host: ip.to_string(), port: admin.port() })
}

/// What follows `weir run`, which may itself follow an init such as `tini --`.
fn run_flags(command_line: &[u8]) -> Vec<&OsStr> {
    let words = command_line.strip_suffix(&[0]).unwrap_or(command_line).split(|&byte| byte == 0);
    let words: Vec<_> = words.map(OsStr::from_bytes).collect();
    let is_start = |pair: &[&OsStr]| Path::new(pair[0]).ends_with("weir") && pair[1] == "run";
    words.windows(2).position(is_start).map_or_else(Vec::new, |start| words[start + 2..].to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admin(command: &str) -> String {
        let command_line = command.replace(' ', "\0") + "\0";
        admin_of(command_line.as_bytes()).map_or_else(|error| error.to_string(), |a| a.to_string())
    }

    #[test]
    fn the_port_follows_from_the_flags_of_process_1() {
        assert_eq!(admin("/usr/local/bin/weir run --listen 0.0.0.0:7000"), "127.0.0.1:6999");
        assert_eq!(admin("tini -- weir run --admin-listen=0.0.0.0:81"), "127.0.0.1:81");
        assert_eq!(admin("weir run --admin-listen [::]:81"), "[::1]:81");
        assert_eq!(admin("weir run --admin-listen off"), "--admin-listen is off");
        assert_eq!(admin("app run --listen 7000"), "127.0.0.1:19091");
    }

    #[test]
    fn an_address_may_be_a_port_or_a_url() {
        for text in ["81", "127.0.0.1:81", " http://127.0.0.1:81/status"] {
            assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:81");
        }
    }
}
