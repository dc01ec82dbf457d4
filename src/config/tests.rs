use std::fs;

use anyhow::Result;
use clap::FromArgMatches;

use super::*;

/// `files` are the contents of the files that some settings name, such as `config`.
fn load(flags: &str, variables: &[(&str, &str)], files: &[(&str, &[u8])]) -> Result<Loaded> {
    let folder = tempfile::tempdir()?;
    let mut words: Vec<String> = flags.split_whitespace().map(str::to_owned).collect();
    for &(setting, bytes) in files {
        let path = folder.path().join(if setting == "config" { "weir.toml" } else { setting });
        fs::write(&path, bytes)?;
        words.push(format!("--{setting}={}", path.display()));
    }
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    Inputs::with_variables(&definitions().try_get_matches_from(words)?, variables).load()
}

fn load_from(flags: &str, variables: &[(&str, &str)], file: &str) -> Result<Loaded> {
    load(flags, variables, &[("config", file.as_bytes())])
}

fn shown(loaded: &Loaded, name: &str) -> Shown {
    loaded.effective().into_iter().find(|setting| setting.name == name).unwrap().value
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
        (flow.buffer_memory, flow.max_request_size, flow.produce_budget().ceiling),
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
fn false_in_any_layer_beats_true_in_the_properties() {
    let properties: (_, &[u8]) =
        ("upstream-properties", b"security.protocol=SSL\nssl.endpoint.identification.algorithm=");
    type Read = fn(&Settings) -> bool;
    let switches: [(&str, &str, Read); 2] = [
        ("upstream-tls", "WEIR_UPSTREAM_TLS", |s| s.dial.tls.upstream_tls),
        ("upstream-skip-name-check", "WEIR_UPSTREAM_SKIP_NAME_CHECK", |s| {
            s.dial.tls.upstream_skip_name_check
        }),
    ];
    for (name, variable, is_on) in switches {
        let key = format!("{name} = false");
        for (loaded, expected) in [
            (load("", &[], &[properties]), true),
            (load(&format!("--{name}=false"), &[], &[properties]), false),
            (load("", &[(variable, "false")], &[properties]), false),
            (load("", &[], &[("config", key.as_bytes()), properties]), false),
        ] {
            let loaded = loaded.unwrap();
            assert_eq!(is_on(&loaded.settings), expected, "{name}");
            assert_eq!(shown(&loaded, name), Shown::One(expected.to_string()), "{name}");
        }
    }
    let without_tls = load("--upstream-tls=false", &[], &[properties]).unwrap();
    assert!(without_tls.warnings()[0].contains("weir speaks plaintext"));
}

#[test]
fn an_empty_list_is_shown_as_the_default_that_then_runs() {
    let loaded = load_from("", &[], "fetch-tuning = []").unwrap();
    assert_eq!(shown(&loaded, "fetch-tuning"), Shown::List(vec!["wait,order".into()]));
}

#[test]
fn a_password_in_a_url_is_never_shown_however_it_is_spelt() {
    use crate::net::{login::parse_url, tunnel::parse_proxy};
    for spelling in [
        "user:hunter2@host:1080",
        "SCHEME://user:hunter2@host:1080",
        "SCHEME:/user:hunter2@host",
        "SCHEME://user:x@hunter2@host",
        "SCHEME://user:hunter2/x@host",
        "SCHEME://user:123/hunter2@host",
        "SCHEME://user:hunter2?x@host",
        "SCHEME://user:hunter2#x@host",
        "SCHEME://user%3Ahunter2@host",
        "SCHEME://hunter2@host",
        "SCHEME://user:hunter2",
        "SCHEME://host:1080:user:hunter2",
        "SCHEME://host/?password=hunter2",
    ] {
        let [proxy, url] = ["socks5", "https"].map(|scheme| spelling.replace("SCHEME", scheme));
        let flags = format!("--upstream-proxy {proxy} --upstream-oauth-url {url}");
        let loaded = load(&flags, &[], &[]).unwrap();
        let values = ["upstream-proxy", "upstream-oauth-url"].map(|name| shown(&loaded, name));
        let errors = [parse_proxy(&proxy).err(), parse_url(&url).err()];
        let said = format!("{values:?} {errors:?}");
        assert!(!said.contains("hunter2"), "{spelling}: {said}");
    }
    let plain = load("--upstream-proxy socks5://a:1 --upstream-oauth-url https://b:2/t", &[], &[]);
    let plain = plain.unwrap();
    assert_eq!(shown(&plain, "upstream-proxy"), Shown::One("socks5://a:1".into()));
    assert_eq!(shown(&plain, "upstream-oauth-url"), Shown::One("https://b:2/t".into()));
}

#[test]
fn a_key_in_place_of_its_files_name_is_refused_unquoted() {
    let key = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----";
    let said = complaint(&[("WEIR_UPSTREAM_KEY", key)], "");
    assert!(said.contains("not its contents") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_flag_is_not_taken_for_a_missing_file_name() {
    let said = load("--upstream-ca --read-only", &[], &[]).unwrap_err().to_string();
    assert!(said.contains("--upstream-ca") && said.contains("another flag"), "{said}");
}

/// Each value of the released file is written again here, in the plainest unit that there is.
#[test]
fn the_released_config_file_means_what_it_did() {
    let plain = "--upstream 127.0.0.1:9092 --upstream localhost:9092 \
        --cluster-id 5L6g3nShT-eMCtK--X86sw --connect-timeout 7000ms --listen 127.0.0.1:29092 \
        --advertise localhost:39092 --broker-ports 29100-29149 --broker-port 1001=29200 \
        --advertise-unknown-apis --admin-listen off --in-flight-requests-high 20 \
        --in-flight-requests-low 5 --in-flight-bytes-high 4194304 --in-flight-bytes-low 1048576 \
        --broker-produce-bytes 32000000 --buffer-memory 16777216 --max-request-size 10485760 \
        --request-deadline 30000ms --max-connections 200 --limit-produce-rate batch-*=5242880 \
        --limit-produce-rate batch-billing=unlimited --limit-fetch-rate *=52428800 \
        --limit-connections *=100 --read-only --fetch-tuning sessions,wait --fetch-wait-cut 90 \
        --fetch-wait-floor 10ms --fetch-order-turns 4 --fetch-session-partitions 50 \
        --shutdown-grace 10000ms --shutdown-delay 1000ms --socket-buffer 524288 --threads 2 \
        --log-format json --log-level warn";
    let from_flags =
        Settings::from_arg_matches(&definitions().get_matches_from(plain.split_whitespace()));
    let from_file = Loaded::from_toml(include_bytes!("../../tests/released/weir.toml"));
    assert_eq!(
        format!("{:#?}", from_file.unwrap().settings),
        format!("{:#?}", from_flags.unwrap())
    );
}

#[test]
fn a_config_file_means_the_same_in_each_encoding() {
    let clean = "cluster-id = 'café'\nmax-connections = 0x1_0\n";
    let marked = format!("\u{feff}{clean}");
    for bytes in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
    ] {
        let Settings { cluster, server, .. } = Loaded::from_toml(&bytes).unwrap().settings;
        assert_eq!(cluster.cluster_id.as_deref(), Some("café"));
        assert_eq!(server.max_connections, 16.try_into().ok());
    }
}

#[test]
fn an_undecodable_value_is_refused_with_its_line_unless_it_is_overridden() {
    let files: [&[u8]; 3] = [
        b"# caf\xe9\ncluster-id = 'caf\xe9'",
        b"[limit-connections]\n'caf\xe9' = 1",
        b"\nlisten\xa0= 1",
    ];
    for file in files {
        let said = format!("{:#}", Loaded::from_toml(file).unwrap_err());
        assert!(said.contains("line 2") && said.contains("as UTF-8"), "{said}");
    }
    assert!(load("--cluster-id ours", &[], &[("config", files[0])]).is_ok());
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
        (complaint(&[], "threads\u{a0}= 2"), "no-break spaces"),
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
    let loaded = load_from("", &variables, "").unwrap();
    assert_eq!(loaded.warnings(), ["WEIR_UPSTREM is not a setting: did you mean WEIR_UPSTREAM?"]);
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
    let (definitions, rows) = (
        definitions(),
        rows(&[
            "configuration.md",
            "fetch-tuning.md",
            "security.md",
            "upstream-logins.md",
            "access.md",
        ]),
    );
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
    let cells = cells.filter(|cell| !cell.contains("`weir users "));
    for flag in cells.flat_map(|cell| flags_in(cell)).filter(|flag| !flag.is_empty()) {
        let exists = definitions.get_arguments().any(|arg| arg.get_long() == Some(flag));
        assert!(exists, "docs/ names --{flag}, which weir does not have");
    }
}
