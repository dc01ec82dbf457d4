use super::*;

fn load_from(flags: &str, variables: &[(&str, &str)], file: &str) -> Result<Loaded> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("weir.toml");
    std::fs::write(&path, file)?;
    let mut variables: Variables = variables.iter().map(|(k, v)| (k.into(), v.into())).collect();
    variables.push(("WEIR_CONFIG".into(), path.into()));
    load(&definitions().try_get_matches_from(flags.split_whitespace())?, &variables)
}

fn complaint(variables: &[(&str, &str)], file: &str) -> String {
    format!("{:#}", load_from("", variables, file).unwrap_err())
}

#[test]
fn a_flag_beats_a_variable_which_beats_a_key() {
    let Settings { flow, .. } = load_from(
        "--buffer-memory 1MiB",
        &[("WEIR_BUFFER_MEMORY", "2MiB"), ("WEIR_MAX_REQUEST_SIZE", "2000")],
        "buffer-memory = '3MiB'\nmax-request-size = 3000\nbroker_produce_bytes = 3000",
    )
    .unwrap()
    .settings;
    assert_eq!(
        (flow.buffer_memory, flow.max_request_size, flow.broker_produce_bytes),
        (1 << 20, 2000, 3000)
    );
}

#[test]
fn a_switch_can_be_turned_off_again() {
    let is_on = |flags| {
        let loaded = load_from(flags, &[], "advertise-unknown-apis = true").unwrap();
        loaded.settings.cluster.advertise_unknown_apis
    };
    assert!(is_on("") && is_on("--advertise-unknown-apis"));
    assert!(!is_on("--advertise-unknown-apis=false"));
}

#[test]
fn lists_may_be_arrays_and_pairs_may_be_tables() {
    let file = "\u{feff}upstream = ['a:1', 'b:2']\r\n[broker-port]\r\n7 = 3000\r\n";
    let Settings { cluster, server, .. } = load_from("", &[], file).unwrap().settings;
    assert_eq!(cluster.seeds().unwrap().len(), 2);
    assert_eq!(cluster.port_map(server.listen).unwrap().port_of(7), Some(3000));
}

#[test]
fn a_mistake_is_named_with_its_source() {
    for (found, expected) in [
        (complaint(&[("WEIR_BUFFER_MEMORY", "lots")], ""), "set by WEIR_BUFFER_MEMORY"),
        (complaint(&[], "listen = 'nowhere'"), "weir.toml"),
        (complaint(&[], "upstraem = 'a:1'"), "unknown key `upstraem`: did you mean `upstream`?"),
        (complaint(&[], "[flow]\nbuffer-memory = 1"), "no sections"),
        (complaint(&[], "log-level = 'info'\nlog_level = 'warn'"), "set twice"),
        (complaint(&[], "\nlisten = 1.2.3.4:5"), "line 2 is not TOML"),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn kubernetes_service_links_pass_unremarked_and_misspellings_do_not() {
    let variables = [
        ("WEIR_SERVICE_HOST", "10.0.0.1"),
        ("WEIR_SERVICE_PORT_KAFKA", "19092"),
        ("WEIR_PORT", "tcp://10.0.0.1:19092"),
        ("WEIR_PORT_19092_TCP_ADDR", "10.0.0.1"),
        ("WEIR_BROKER_PORT", "tcp://10.0.0.2:19093"),
        ("WEIR_UPSTREM", "a:1"),
    ];
    let warnings = load_from("", &variables, "").unwrap().warnings;
    assert_eq!(warnings, ["WEIR_UPSTREM is not a setting: did you mean WEIR_UPSTREAM?"]);
}

#[test]
fn every_flag_is_in_the_manual() {
    let docs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap();
    let manual: String =
        docs.filter_map(|page| std::fs::read_to_string(page.ok()?.path()).ok()).collect();
    for name in definitions().get_arguments().filter_map(Arg::get_long) {
        assert!(manual.contains(&format!("`--{name}")), "docs/ does not mention --{name}");
    }
}
