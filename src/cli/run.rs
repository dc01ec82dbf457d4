//! `weir run`.

use std::io;
use std::num::NonZeroUsize;

use anyhow::Context;
use clap::ArgMatches;
use tokio::runtime::{Builder, Runtime};
use tracing::warn;

use super::{Failure, log};
use crate::config::Inputs;
use crate::server::{Reloader, Server};

/// They only resolve names, read small files and write the admin port's pages.
const MOST_BLOCKING_THREADS: usize = 16;

pub(super) fn run(flags: &ArgMatches) -> Result<(), Failure> {
    let inputs = Inputs::new(flags);
    let loaded = inputs.load().map_err(Failure::Settings)?;
    let (_flush_on_exit, set_log_level) = log::start(&loaded.settings.log);
    loaded.warnings().iter().for_each(|warning| warn!("{warning}"));

    block_on(loaded.settings.server.threads, async {
        let server = Server::new(&loaded.settings).map_err(Failure::Settings)?;
        let reloader = Reloader::new(inputs, loaded, set_log_level).map_err(Failure::Other)?;
        server.run(reloader).await.map_err(Failure::Other)
    })
}

pub(super) fn block_on<T>(
    threads: Option<u16>,
    command: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let runtime = runtime(threads).context("cannot start threads").map_err(Failure::Other)?;
    let outcome = runtime.block_on(command);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn runtime(threads: Option<u16>) -> io::Result<Runtime> {
    // The standard library follows the container's CPU quota and affinity.
    let available = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut builder = match threads.map_or_else(available, usize::from) {
        1 => Builder::new_current_thread(),
        threads => {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(threads);
            builder
        }
    };
    builder.max_blocking_threads(MOST_BLOCKING_THREADS).thread_name("weir").enable_all().build()
}
