//! Finding the `weir` executable.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;

use serde_json::Value;

use crate::cargo::cargo;

/// The path in `PROTO_TESTS_WEIR`, or else a build of this checkout in the caller's own profile.
pub fn binary() -> &'static Path {
    // Tests share the workspace's build of the dependencies; benchmarks get what users install.
    built_once(if cfg!(debug_assertions) { "--workspace" } else { "--release" })
}

/// Makes [`binary`] a weir without its optional features, which builds sooner. Call it first.
pub fn use_lean_binary() {
    built_once("--package=weir-proxy --package=proto-tests --no-default-features --profile=demo");
}

fn built_once(flags: &str) -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY
        .get_or_init(|| env::var_os("PROTO_TESTS_WEIR").map_or_else(|| build(flags), PathBuf::from))
}

fn build(flags: &str) -> PathBuf {
    let mut cargo = cargo();
    cargo.args(["build", "--quiet", "--bin=weir", "--message-format=json-render-diagnostics"]);
    cargo.args(flags.split(' '));
    let output = cargo.stderr(Stdio::inherit()).output().expect("run cargo");
    assert!(output.status.success(), "weir did not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .expect("cargo names the executable it built")
}
