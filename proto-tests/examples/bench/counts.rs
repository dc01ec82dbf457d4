//! System calls and instructions for each request. Unlike times, they do not drift with the machine.
//!
//! One connection sends one request at a time, so that a slowed proxy cannot batch more of them.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use proto_tests::pki::Folder;
use proto_tests::wire::samples::{KIB, MIB};

use crate::exchange::Shape;
use crate::measure::Figures;
use crate::rig::{Rig, settle};

pub const NAME: &str = "counts";
pub const TITLE: &str = "System calls and instructions a request, by strace and callgrind";

pub const SHAPES: &[(&str, Shape)] = &[
    ("Produce 1 KiB", Shape::Produce { bytes: KIB }),
    ("Produce 16 KiB", Shape::Produce { bytes: 16 * KIB }),
    ("Produce 1 MiB", Shape::Produce { bytes: MIB }),
    ("Fetch 1 MiB", Shape::Fetch { bytes: MIB, partitions: 1 }),
    ("Fetch 1 MiB over 48 partitions", Shape::Fetch { bytes: MIB, partitions: 48 }),
];

const REQUESTS: usize = 300;

#[derive(Clone, Copy)]
enum Tool {
    Strace,
    Callgrind,
}

/// `start` makes a rig whose proxy runs under the given command.
pub fn measure(shape: Shape, start: impl Fn(Vec<String>) -> Result<Rig>) -> Result<Figures> {
    let count = |tool: Tool| {
        let folder = Folder::default();
        let rig = start(tool.command(&folder))?;
        exchange(&rig, shape)?;
        let before = tool.total(&rig, &folder)?;
        exchange(&rig, shape)?;
        anyhow::Ok(Some((tool.total(&rig, &folder)? - before) as f64 / REQUESTS as f64))
    };
    Ok(vec![
        ("system calls", count(Tool::Strace)?),
        ("instructions outside the kernel", count(Tool::Callgrind)?),
    ])
}

fn exchange(rig: &Rig, shape: Shape) -> Result<()> {
    let mut connection = rig.main.open_used(shape, 1)?.remove(0);
    rig.main.run(async move {
        for _ in 1..REQUESTS {
            connection.send().await?;
            connection.receive().await?;
        }
        Ok(())
    })?;
    settle(rig.process()?);
    Ok(())
}

impl Tool {
    fn command(self, folder: &Folder) -> Vec<String> {
        let output = folder.path("output");
        let words = match self {
            // With --daemonize the proxy stays this program's child.
            Self::Strace => format!("strace --daemonize --follow-forks --output={output}"),
            Self::Callgrind => {
                format!("valgrind --quiet --tool=callgrind --callgrind-out-file={output}")
            }
        };
        words.split(' ').map(String::from).collect()
    }

    /// The count since the proxy started.
    fn total(self, rig: &Rig, folder: &Folder) -> Result<u64> {
        match self {
            Self::Strace => {
                // A call that another thread's interrupts takes two lines.
                let trace = fs::read_to_string(folder.path("output"))?;
                Ok(trace.lines().filter(|line| !line.contains(" resumed>")).count() as u64)
            }
            Self::Callgrind => {
                let pid = format!("--pid={}", rig.process()?.id());
                let dump = Command::new("vgdb").args([&pid, "dump"]).output();
                ensure!(dump.context("cannot run vgdb")?.status.success(), "vgdb failed");
                // Each dump holds the instructions since the one before.
                let dumps = (1..).map(|part| fs::read(folder.path(&format!("output.{part}"))));
                let instructions = |dump: Vec<u8>| {
                    let text = String::from_utf8_lossy(&dump);
                    let total = text.lines().find_map(|line| line.strip_prefix("totals: "));
                    anyhow::Ok(total.context("a dump has no total")?.parse::<u64>()?)
                };
                dumps.map_while(Result::ok).map(instructions).sum()
            }
        }
    }
}
