//! What the kernel holds on a proxy's behalf: its program, and bytes in pipes and sockets.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use proto_tests::process::Process;
use rustix::fs::{Advice, Mode, OFlags, fadvise};

/// Linux maps a file that has just been written in far larger pieces than one that it has read from
/// disk, so resident memory would depend on which program was installed last.
pub fn drop_from_cache(program: &Path) -> Result<()> {
    let file = fs::File::open(program).with_context(|| format!("open {}", program.display()))?;
    file.sync_data()?;
    Ok(fadvise(&file, 0, None, Advice::DontNeed)?)
}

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
