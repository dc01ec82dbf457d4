//! Seeing into weir, limiting its clients, and reloading and stopping it without loss.

mod stage;
mod terminal;

mod blame;
mod commands;
mod drain;
mod exec;
mod incidents;
mod limits;
mod monitoring;
mod read_only;
mod real;
mod rehearsal;
mod released;
mod reload;
mod shares;
mod status;
mod tap;
