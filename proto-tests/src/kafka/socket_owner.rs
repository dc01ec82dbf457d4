//! Which program holds a TCP connection, according to Linux's `/proc`.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

/// The name of the process that connected `from` to `to`, or `None` if it has closed its socket.
pub fn program_behind(from: SocketAddr, to: SocketAddr) -> Option<String> {
    let socket = PathBuf::from(format!("socket:[{}]", inode(from, to)?));
    let mut processes: Vec<(String, PathBuf)> = entries(Path::new("/proc"))
        .filter(|path| path.file_name().is_some_and(|name| name != "self" && name != "thread-self"))
        .filter_map(|path| Some((fs::read_to_string(path.join("comm")).ok()?.trim().into(), path)))
        .collect();
    // Listing descriptors is the slow part, so start with the likely answer.
    processes.sort_by_key(|(name, _)| name != "weir");
    let holds_socket = |process: &Path| {
        entries(&process.join("fd")).any(|fd| fs::read_link(fd).is_ok_and(|link| link == socket))
    };
    processes.into_iter().find(|(_, path)| holds_socket(path)).map(|(name, _)| name)
}

fn inode(from: SocketAddr, to: SocketAddr) -> Option<String> {
    let [local_port, remote_port] = [from, to].map(|addr| format!(":{:04X}", addr.port()));
    // Java reaches IPv4 addresses through IPv6 sockets.
    ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().find_map(|table| {
        fs::read_to_string(table).ok()?.lines().find_map(|row| {
            let columns: Vec<&str> = row.split_whitespace().collect();
            let (local, remote, inode) = (columns.get(1)?, columns.get(2)?, *columns.get(9)?);
            let is_match = local.ends_with(&local_port) && remote.ends_with(&remote_port);
            (is_match && inode != "0").then(|| inode.to_owned())
        })
    })
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
