//! `--fault` and `weir fault`.

mod application;
mod control;
mod recipes;
