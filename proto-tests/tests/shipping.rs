//! What a release ships, tried by the scripts in `.ci`.

use std::process::Command;

fn run(script: &str) {
    let path = format!("{}/../.ci/{script}", env!("CARGO_MANIFEST_DIR"));
    assert!(Command::new(path).status().unwrap().success(), "{script} failed");
}

#[test]
#[ignore = "makes a release build"]
fn the_archive_and_the_wheel_install_and_relay() {
    run("check-package");
}

#[test]
#[ignore = "needs kube-apiserver and etcd"]
fn a_real_api_server_accepts_the_manifests() {
    run("check-manifests");
}
