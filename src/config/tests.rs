use super::*;

fn load_from(flags: &str, variables: &[(&str, &str)], file: &str) -> Result<Loaded> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("weir.toml");
    std::fs::write(&path, file)?;
    let mut variables: Variables = variables.iter().map(|(k, v)| (k.into(), v.into())).collect();
    variables.push(("WEIR_CONFIG".into(), path.into()));
    load(
        &definitions().try_get_matches_from(flags.split_whitespace())?,
        &variables,
        &mut Files::default(),
    )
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
fn a_switch_may_start_on() {
    #[derive(clap::Args)]
    struct Feature {
        #[arg(long, default_value = "true")]
        eager: bool,
    }
    let is_on = |words: &[&str]| {
        let command = Feature::augment_args(Command::new("weir")).mut_args(two_way_switch);
        let matches = command.no_binary_name(true).get_matches_from(words);
        Feature::from_arg_matches(&matches).unwrap().eager
    };
    // A variable and a key reach the parser as `--eager=VALUE` too.
    assert!(is_on(&[]) && is_on(&["--eager"]) && is_on(&["--eager=true"]));
    assert!(!is_on(&["--eager=false"]) && !is_on(&["--eager=off"]));
}

#[test]
fn a_setting_reloads_only_if_it_says_so() {
    for name in ["read-only", "limit-connections", "fetch-tuning", "in-flight-bytes-low"] {
        assert!(is_reloadable(name), "{name}");
    }
    for name in ["listen", "buffer-memory", "log-format", "fetch-"] {
        assert!(!is_reloadable(name), "{name}");
    }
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

/// The table rows of some pages of the manual, as their cells.
fn rows(pages: &[&str]) -> Vec<Vec<String>> {
    let read =
        |page| std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR")));
    let text: String = pages.iter().map(|page| read(page).unwrap()).collect();
    let rows = text.lines().filter_map(|line| line.strip_prefix('|'));
    rows.map(|row| row.split('|').map(str::to_owned).collect()).collect()
}

fn flags_in(cell: &str) -> impl Iterator<Item = &str> {
    let words = cell.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter_map(|word| word.strip_prefix("--")).filter(|name| !name.starts_with('-'))
}

#[test]
fn the_reference_has_every_flag_with_its_default_and_no_other() {
    let (definitions, rows) =
        (definitions(), rows(&["configuration.md", "fetch-tuning.md", "security.md"]));
    for arg in definitions.get_arguments() {
        let name = arg.get_long().unwrap();
        let default = arg.get_default_values().first().filter(|_| !arg.is_hide_default_value_set());
        let default = default.map(|value| format!("`{}`", value.display())).unwrap_or_default();
        let has_it = |row: &Vec<String>| {
            flags_in(&row[0]).any(|flag| flag == name) && row.concat().contains(&default)
        };
        assert!(rows.iter().any(has_it), "docs/ has no row for --{name} {default}");
    }
    let equivalents = self::rows(&["kafka-proxy.md"]);
    let cells = rows.iter().map(|row| &row[0]).chain(equivalents.iter().map(|row| &row[1]));
    for flag in cells.flat_map(|cell| flags_in(cell)).filter(|flag| !flag.is_empty()) {
        let exists = definitions.get_arguments().any(|arg| arg.get_long() == Some(flag));
        assert!(exists, "docs/ names --{flag}, which weir does not have");
    }
}
