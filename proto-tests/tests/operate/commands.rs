//! `weir check`, `weir config`, finding weir with `weir top`, completions and help.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use proto_tests::pki::{Authority, Certificate, Folder};
use proto_tests::ports::Ports;
use proto_tests::scripted::Cluster;
use proto_tests::weir;

use crate::stage::{ConfigMap, Outcome, Stage, finish, has_line, run};

/// The verdicts on the row of `address`: DNS, TCP, TLS, login, versions and cluster.
#[track_caller]
pub fn verdicts(report: &str, address: impl ToString) -> String {
    let address = address.to_string();
    let mut rows = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|cells| cells.get(1) == Some(&&*address)).expect(report)[3..].join(" ")
}

#[track_caller]
fn failed_check(flags: &str, fix: &str) -> String {
    let Outcome { code, stdout, stderr } = run(&format!("check {flags}"), &[]);
    assert_eq!(code, Some(1), "{stdout}{stderr}");
    assert!(has_line(&stderr, &["error:", fix]), "{stderr}");
    stdout
}

#[test]
fn check_finds_every_broker_from_one_seed_and_prints_the_port_map() {
    let cluster = Cluster::start([1, 1002]);
    let flags = format!("check --upstream {} --advertise weir.example:29092", cluster.addr(1));
    let report = run(&flags, &[]).expect_success();
    for (id, port) in [(1, 29094), (1002, 29095)] {
        assert_eq!(verdicts(&report, cluster.addr(id)), "ok ok none none ok ok");
        assert!(has_line(&report, &[&format!("{id} "), &format!("weir.example:{port}")]));
    }
}

#[test]
fn check_names_the_stage_that_fails_and_its_fix() {
    let mut cluster = Cluster::start([1, 2]);
    let (seed, second) = (cluster.addr(1), cluster.addr(2));
    let upstream = format!("--upstream {seed}");

    let report = failed_check(&format!("{upstream} --cluster-id other"), "--cluster-id");
    assert_eq!(verdicts(&report, seed), "ok ok none none ok FAILED");
    failed_check(&format!("{upstream} --broker-ports 20000-20000"), "widen --broker-ports");

    let password = Folder::default();
    let password = password.write("password", "secret");
    let login =
        format!("--upstream-sasl plain --upstream-username u --upstream-password-file {password}");
    let report = failed_check(&format!("{upstream} {login}"), "broker");
    assert_eq!(verdicts(&report, seed), "ok ok none FAILED - -");

    cluster.stop(2);
    let report = failed_check(&upstream, "advertised.listeners");
    assert_eq!(verdicts(&report, seed), "ok ok none none ok ok");
    assert_eq!(verdicts(&report, second), "ok FAILED - - - -");

    // A label this long cannot be put in a DNS query, so no server is asked.
    let nameless = format!("{}.invalid:9092", "x".repeat(70));
    let report = failed_check(&format!("--upstream {nameless}"), "correct --upstream");
    assert_eq!(verdicts(&report, nameless), "FAILED - - - - -");
}

/// Shakes hands with whoever connects, for as long as the tests run.
fn tls_listener(ports: &Ports, certificate: &Certificate) {
    let (listener, config) = (TcpListener::bind(ports.addr(0)).unwrap(), certificate.server(None));
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let mut tls = rustls::ServerConnection::new(Arc::clone(&config)).unwrap();
            let _ = tls.complete_io(&mut socket);
            let _ = socket.flush().and_then(|()| socket.read(&mut [0; 1024]));
        }
    });
}

#[test]
fn check_tells_tls_faults_from_others() {
    let (ports, folder) = (Ports::claim(), Folder::default());
    tls_listener(&ports, &Authority::new("real").issue(&["127.0.0.1"]));
    let (broker, wrong_ca) = (ports.addr(0), folder.write("ca", Authority::new("other").pem()));
    for (flags, fix) in [
        (String::new(), "add --upstream-tls"),
        (format!("--upstream-tls --upstream-ca {wrong_ca}"), "--upstream-ca"),
    ] {
        let report = failed_check(&format!("--upstream {broker} {flags}"), fix);
        assert_eq!(verdicts(&report, broker), "ok ok FAILED - - -");
    }
}

#[test]
fn a_flag_keeps_the_name_check_that_a_properties_file_turns_off() {
    let (ports, folder, ca) = (Ports::claim(), Folder::default(), Authority::new("ca"));
    tls_listener(&ports, &ca.issue(&["another.test"]));
    let (broker, ca) = (ports.addr(0), &ca.file);
    let lines = format!(
        "bootstrap.servers={broker}\nsecurity.protocol=SSL\nssl.truststore.location={ca}\n\
         ssl.endpoint.identification.algorithm=\n"
    );
    let file = format!("--upstream-properties {}", folder.write("client.properties", lines));
    for (flag, tls, shown) in [
        ("", "ok", ["= true", "client.properties"]),
        ("--upstream-skip-name-check=false", "FAILED", ["= false", "a flag"]),
    ] {
        let report = failed_check(&format!("{file} {flag}"), "broker");
        assert!(verdicts(&report, broker).starts_with(&format!("ok ok {tls}")), "{report}");
        let config = run(&format!("config {file} {flag}"), &[]).expect_success();
        assert!(has_line(&config, &["upstream-skip-name-check", shown[0], shown[1]]), "{config}");
    }
}

#[test]
fn check_says_when_only_clients_can_log_in() {
    let cluster = Cluster::start([1]);
    cluster.require_login();
    let report = run(&format!("check --upstream {}", cluster.seeds()), &[]).expect_success();
    assert!(report.contains("only the seeds were tried"), "{report}");
}

#[test]
fn check_offline_validates_and_connects_to_nothing() {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    broker.set_nonblocking(true).unwrap();
    let check = format!("check --offline --upstream {}", broker.local_addr().unwrap());
    assert_eq!(run(&check, &[]).expect_success(), "The settings are valid.\n");
    assert!(broker.accept().is_err());

    let wrong = run(&format!("{check} --in-flight-requests-low 99"), &[]);
    assert!(wrong.code == Some(2) && wrong.stderr.contains("must be below"), "{wrong:?}");
}

#[test]
fn config_gives_each_value_with_its_source_and_reads_back_as_a_file() {
    let file = ConfigMap::new("upstream = ['a:1', 'b:2']\nlimit-fetch-rate = { 'x-*' = '1MiB' }");
    let flags = format!("config {} --listen 7000", file.flag());
    let shown = run(&flags, &[("WEIR_IN_FLIGHT_REQUESTS_HIGH", "10")]).expect_success();
    for words in [
        ["listen = 7000", "# a flag"],
        ["in-flight-requests-high = 10", "# WEIR_IN_FLIGHT_REQUESTS_HIGH"],
        ["upstream = [\"a:1\", \"b:2\"]", "weir.toml"],
        ["limit-fetch-rate = [\"x-*=1MiB\"]", "weir.toml"],
        ["shutdown-grace = \"25s\"", "# default"],
        ["in-flight-requests-low = 5", "# default"],
        ["admin-listen = \"127.0.0.1:6999\"", "# default"],
    ] {
        assert!(has_line(&shown, &words), "{words:?} in:\n{shown}");
    }
    let copy = ConfigMap::new(&shown);
    run(&format!("check --offline {}", copy.flag()), &[]).expect_success();
}

#[test]
fn config_hides_secrets_wherever_they_come_from() {
    let folder = Folder::default();
    let properties = folder.write(
        "client.properties",
        "bootstrap.servers=a:1\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n\
         sasl.username=alice\nsasl.password=hunter2\n",
    );
    let flags = format!(
        "config --upstream-properties {properties} --upstream-proxy socks5://bob:hunter2@b:1 \
         --upstream-oauth-url https://c/token?key=hunter2"
    );
    let Outcome { stdout, stderr, .. } = run(&flags, &[("WEIR_LISTEN_KEY_PASSWORD", "hunter2")]);
    assert!(!stdout.contains("hunter2") && !stderr.contains("hunter2"), "{stdout}{stderr}");
    for words in [
        ["upstream-sasl = \"plain\"", "client.properties"],
        ["upstream-password-file = [hidden]", "sasl.password in"],
        ["listen-key-password-file = [hidden]", "WEIR_LISTEN_KEY_PASSWORD"],
    ] {
        assert!(has_line(&stdout, &words), "{words:?} in:\n{stdout}{stderr}");
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_shown_by_no_command() {
    for (flag, value) in [
        ("upstream-proxy", "user:hunter2@127.0.0.1:1080"),
        ("upstream", "SASL_SSL://user:hunter2@127.0.0.1:9092"),
        ("upstream", "Endpoint=sb://localhost/;SharedAccessKeyName=a;SharedAccessKey=hunter2"),
        ("upstream-key", "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----"),
    ] {
        let file = ConfigMap::new(&format!("{flag} = {value:?}"));
        let variable = format!("WEIR_{}", flag.to_uppercase().replace('-', "_"));
        for words in [&["config"][..], &["check", "--offline"]] {
            let [mut by_flag, mut by_variable, mut by_key] = [(); 3].map(|()| {
                let mut command = Command::new(weir::binary());
                command.args(words).env_clear();
                command.args(["--upstream", "127.0.0.1:1"].iter().filter(|_| flag != "upstream"));
                command
            });
            for command in [
                by_flag.args([&format!("--{flag}"), value]),
                by_variable.env(&variable, value),
                by_key.arg("--config").arg(file.path()),
            ] {
                let Outcome { stdout, stderr, .. } = finish(command);
                let said = stdout + &stderr;
                assert!(said.contains(flag) && !said.contains("hunter2"), "{command:?}: {said}");
            }
        }
    }
}

#[test]
fn top_needs_no_flag_where_it_has_weirs_own_variables() {
    let stage = Stage::new("");
    let _link = stage.link("found-me");
    let file = ConfigMap::new(&format!("listen = '{}'", stage.weir.addr()));
    for (name, value) in [
        ("WEIR_ADMIN_LISTEN", format!("0.0.0.0:{}", stage.weir.admin_addr().port())),
        ("WEIR_CONFIG", file.path().display().to_string()),
    ] {
        assert!(run("top", &[(name, &value)]).expect_success().contains("found-me"));
    }
}

#[test]
fn top_says_what_to_do_about_a_wrong_port() {
    let (stage, unused) = (Stage::new(""), Ports::claim());
    for address in [stage.weir.addr(), unused.addr(0)] {
        let outcome = run(&format!("top {address}"), &[]);
        assert!(outcome.code == Some(1) && outcome.stderr.contains("admin port"), "{outcome:?}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let script = run("completions bash", &[]).expect_success();
    let folder = Folder::default();
    let ask = "source $0; COMP_WORDS=(weir run --shutdown-g); COMP_CWORD=2; \
               _weir weir --shutdown-g run; echo ${COMPREPLY[*]}";
    let answer = finish(Command::new("bash").args(["-c", ask, &folder.write("weir.bash", script)]));
    assert_eq!(answer.expect_success(), "--shutdown-grace\n");
}

#[test]
fn help_begins_with_what_a_new_user_needs() {
    let help = run("run --help", &[]).expect_success();
    let flags = help.lines().filter_map(|line| line.split_whitespace().next());
    let first: Vec<_> = flags.filter(|word| word.starts_with("--")).take(3).collect();
    assert_eq!(first, ["--upstream", "--upstream-properties", "--listen"]);
}

#[test]
fn help_is_grouped_by_topic_and_has_examples() {
    let help = run("run --help", &[]).expect_success();
    for heading in ["Cluster:", "Flow control:", "Limits:", "Shutdown:", "Examples:"] {
        assert_eq!(help.lines().filter(|line| *line == heading).count(), 1, "{heading}");
    }
}
