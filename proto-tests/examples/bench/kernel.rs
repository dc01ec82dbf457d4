//! Bytes that wait in the kernel on a proxy's behalf, which its resident memory does not show.

use std::collections::{HashMap, HashSet};
use std::fs;

use anyhow::Result;
use proto_tests::process::Process;
use rustix::fs::{Mode, OFlags};

pub fn bytes_in_pipes(process: &Process) -> Result<u64> {
    // Both ends of a pipe have the same name, which leaves one path for each.
    let pipes: HashMap<_, _> = fs::read_dir(format!("/proc/{}/fd", process.id()))?
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let name = fs::read_link(&path).ok()?;
            name.to_str()?.starts_with("pipe:").then_some((name, path))
        })
        .collect();
    let unread = |path| {
        let pipe = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())?;
        Ok(rustix::io::ioctl_fionread(pipe)?)
    };
    pipes.values().map(unread).sum()
}

pub fn bytes_in_sockets(process: &Process) -> Result<u64> {
    let descriptors: HashSet<String> = process.descriptors().into_iter().collect();
    let mut total = 0;
    for row in fs::read_to_string("/proc/net/tcp")?.lines().skip(1) {
        let columns: Vec<&str> = row.split_whitespace().collect();
        let (queues, inode) = (columns[4], columns[9]);
        if descriptors.contains(&format!("socket:[{inode}]")) {
            for queue in queues.split(':') {
                total += u64::from_str_radix(queue, 16)?;
            }
        }
    }
    Ok(total)
}
