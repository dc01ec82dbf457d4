//! Everything that can pause a socket, and the gate in which it all meets.

mod budget;
mod fair;
mod gate;
mod leases;
mod load;
mod memory;
mod pause;
mod priority;
mod settings;
mod sizing;
mod stopwatch;
#[cfg(test)]
mod tests;
mod watermark;

/// The budget's primitives, which its model check swaps for loom's.
mod sync {
    pub(super) use std::sync::atomic::AtomicUsize;
    pub(super) use std::sync::{Mutex, MutexGuard};
}

pub(crate) use budget::{Account, Budget};
pub(crate) use gate::Gate;
pub(crate) use leases::{Demand, Lease, Leases};
pub(crate) use load::{BudgetSize, Load};
pub(crate) use memory::{Backlog, Headroom, Memory};
pub(crate) use pause::{Pause, Pauses};
pub(crate) use priority::{Priority, PrioritySettings};
pub(crate) use settings::FlowSettings;
pub(crate) use sizing::Pacer;
pub(crate) use stopwatch::Stopwatch;
pub(crate) use watermark::{Marks, Watermark};
