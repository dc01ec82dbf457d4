//! Finding the `weir` executable.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use serde_json::Value;

use crate::cargo::cargo;

/// The path in `PROTO_TESTS_WEIR`, or else a build of this checkout in the caller's own profile.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("PROTO_TESTS_WEIR").map_or_else(build, PathBuf::from));
    &BINARY
}

fn build() -> PathBuf {
    let mut cargo = cargo();
    cargo.args(["build", "--quiet", "--bin=weir", "--message-format=json-render-diagnostics"]);
    // Tests share the workspace's build of the dependencies; benchmarks get what users install.
    cargo.arg(if cfg!(debug_assertions) { "--workspace" } else { "--release" });
    let output = cargo.stderr(Stdio::inherit()).output().expect("run cargo");
    assert!(output.status.success(), "weir did not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .expect("cargo names the executable it built")
}
