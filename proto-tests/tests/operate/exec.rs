//! `weir exec`, with shell commands that say what they were given.

use std::io::{BufRead, BufReader, Read, Write, pipe};
use std::net::SocketAddr;
use std::process::{ChildStdout, Command, Stdio};

use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use proto_tests::ports::{Ports, loopback};
use proto_tests::process::{Process, Signal};
use proto_tests::scripted::Cluster;
use proto_tests::wait::wait_for;
use proto_tests::weir;
use proto_tests::wire::samples::{self, KIB, PRODUCE_VERSION};

use crate::stage::{Outcome, finish, has_line};
use crate::terminal::Terminal;

/// A loop, since a shell runs its traps only between commands. It ends by itself within a minute.
const IDLE: &str = "for _ in $(seq 1200); do sleep 0.05; done";

pub fn exec(upstream: &str, flags: &str) -> Command {
    // The tests may run under nohup or in the background, where some signals are ignored.
    let mut command = Command::new("env");
    command.arg("--default-signal").arg(weir::binary());
    command.args(["exec", "--upstream", upstream]).args(flags.split_whitespace()).arg("--");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("W", weir::binary());
    command
}

fn shell(cluster: &Cluster, flags: &str, script: &str) -> Outcome {
    finish(exec(&cluster.seeds(), flags).args(["sh", "-c", script]))
}

/// A script that prints weir's address first, and that the test can send lines to.
struct Running {
    process: Process,
    address: SocketAddr,
    input: std::io::PipeWriter,
    output: BufReader<ChildStdout>,
}

impl Running {
    fn start(cluster: &Cluster, flags: &str, script: &str) -> Self {
        let (theirs, input) = pipe().unwrap();
        let mut command = exec(&cluster.seeds(), flags);
        command.args(["sh", "-c", script]).stdin(theirs);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Process::spawn(&mut command).unwrap();
        let mut output = BufReader::new(process.take_stdout().unwrap());
        let mut address = String::new();
        output.read_line(&mut address).unwrap();
        Self { process, address: address.trim().parse().unwrap(), input, output }
    }

    fn until_told(cluster: &Cluster, flags: &str) -> Self {
        Self::start(cluster, flags, "echo {weir}; read code; exit $code")
    }

    fn outcome(mut self) -> Outcome {
        let code = wait_for("weir to exit", || self.process.exit_status()).code();
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.output.read_to_string(&mut stdout).unwrap();
        self.process.take_stderr().unwrap().read_to_string(&mut stderr).unwrap();
        Outcome { code, stdout, stderr }
    }
}

#[test]
fn the_command_gets_the_address_and_has_the_output_to_itself() {
    let cluster = Cluster::start([1]);
    let outcome =
        shell(&cluster, "", "echo $KAFKA_BOOTSTRAP_SERVERS {weir}; echo oops >&2; exit 7");
    let (variable, argument) = outcome.stdout.trim_end().split_once(' ').unwrap();
    assert_eq!(variable.parse::<SocketAddr>().unwrap(), argument.parse().unwrap());
    assert_eq!((outcome.code, &*outcome.stderr), (Some(7), "oops\n"));

    let talkative = shell(&cluster, "--log-level info", "true");
    assert!(talkative.stderr.contains("weir is ready") && talkative.stdout.is_empty());
}

#[test]
fn several_run_at_once_and_each_broker_has_a_port_that_leads_to_it() {
    let cluster = Cluster::start([1, 2, 1001]);
    let all = [(); 3].map(|()| Running::until_told(&cluster, ""));
    for mut running in all {
        let (mut client, broker) = cluster.link(running.address);
        let request = client.send(12, &MetadataRequest::default());
        broker.expect(&request);
        broker.answer(&request, &cluster.metadata());
        let listed = client.receive::<MetadataResponse>(&request).brokers;
        assert_eq!(listed.len(), 3);
        for listed in listed {
            assert_eq!(cluster.link(loopback(listed.port as u16)).1.node_id, listed.node_id.0);
        }
        drop(client);
        writeln!(running.input, "0").unwrap();
        let outcome = running.outcome();
        assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    }
}

#[test]
fn a_port_that_the_user_names_is_kept() {
    let (cluster, ports) = (Cluster::start([1]), Ports::claim());
    let flags = format!("--listen {} --broker-ports {}-{1}", ports.addr(1), ports.port(2));
    let shown = shell(&cluster, &flags, "echo {weir} $WEIR_ADMIN").expect_success();
    assert_eq!(shown, format!("{} {}\n", ports.addr(1), ports.addr(0)));
}

#[test]
fn weirs_own_commands_find_it_from_inside() {
    let cluster = Cluster::start([1]);
    let script = "$W top --interval 100ms && $W exec --upstream {weir} -- true";
    let outcome = shell(&cluster, "", script);
    assert!(outcome.stdout.contains(&cluster.addr(1).to_string()), "{outcome:?}");
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
}

#[test]
fn the_command_has_neither_weirs_secrets_nor_its_raised_limit() {
    let (cluster, secret) = (Cluster::start([1]), "WEIR_UPSTREAM_PROXY_PASSWORD");
    let script = format!(
        "ulimit -Sn 500; $W exec --upstream {} -- sh -c 'ulimit -Sn; echo ${{{secret}-none}}'",
        cluster.seeds()
    );
    let mut command = Command::new("sh");
    command.args(["-c", &script]).env("W", weir::binary());
    // White space alone counts as unset for weir, so it needs no proxy to go with it.
    command.env(secret, " ");
    assert_eq!(finish(&mut command).expect_success(), "500\nnone\n");
}

#[test]
fn exit_codes_are_a_shells() {
    let cluster = Cluster::start([1]);
    assert_eq!(shell(&cluster, "", "kill -KILL $$").code, Some(137));
    for (program, code) in [("no-such-program", 127), ("/dev/null", 126)] {
        let outcome = finish(exec(&cluster.seeds(), "").arg(program));
        assert!(outcome.code == Some(code) && outcome.stderr.contains(program), "{outcome:?}");
    }
    assert_eq!(finish(&mut exec(&cluster.seeds(), "")).code, Some(2));
}

#[test]
fn without_a_broker_the_command_is_not_run() {
    let unused = Ports::claim();
    let address = unused.addr(0).to_string();
    let outcome = finish(exec(&address, "--ready-timeout 0s").args(["echo", "ran"]));
    assert_eq!((outcome.code, &*outcome.stdout), (Some(1), ""));
    let error = outcome.stderr.lines().last().unwrap();
    assert!(error.contains("was not run") && error.contains(&address), "{error}");
}

#[test]
fn it_waits_for_a_broker_that_is_starting() {
    let mut cluster = Cluster::start([1]);
    cluster.stop(1);
    let mut command = exec(&cluster.seeds(), "--ready-timeout 30s");
    let mut process = Process::spawn(command.arg("true").stderr(Stdio::piped())).unwrap();
    let mut log = BufReader::new(process.take_stderr().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("not ready"));
    cluster.resume(1);
    assert!(wait_for("weir to exit", || process.exit_status()).success());
}

#[test]
fn a_signal_is_passed_on_and_weir_serves_until_the_command_has_ended() {
    let cluster = Cluster::start([1]);
    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::HUP, "HUP"), (Signal::USR1, "USR1")] {
        let script = format!("trap 'echo got; read _; exit 3' {name}; echo {{weir}}; {IDLE}");
        let mut running = Running::start(&cluster, "--shutdown-grace 0s", &script);
        running.process.signal(signal);
        let mut line = String::new();
        running.output.read_line(&mut line).unwrap();
        assert_eq!(line, "got\n");
        cluster.link(running.address);
        writeln!(running.input).unwrap();
        assert_eq!(running.outcome().code, Some(3));
    }
    let running = Running::until_told(&cluster, "");
    running.process.signal(Signal::TERM);
    assert_eq!(running.outcome().code, Some(143));
}

#[test]
fn under_nohup_the_command_outlives_a_hang_up() {
    let cluster = Cluster::start([1]);
    let mut command = Command::new("nohup");
    command.arg(weir::binary()).args(["exec", "--upstream", &cluster.seeds(), "--"]);
    command.args(["sh", "-c", "kill -HUP $PPID $$; echo alive"]);
    assert_eq!(finish(&mut command).expect_success(), "alive\n");
}

#[test]
fn ctrl_c_reaches_the_command_once_and_it_keeps_the_terminal() {
    let cluster = Cluster::start([1]);
    // The pause gives a second SIGINT the time to arrive and be counted.
    let script = format!(
        "trap \"n=\\$((n + 1))\" INT; echo waiting; until [ $n ]; do sleep 0.05; done; sleep 0.3; \
         {} top --once --interval 100ms >/dev/null && echo serving; read word; echo $word $n; exit 5",
        weir::binary().display()
    );
    let (weir, seeds) = (weir::binary().display(), cluster.seeds());
    let line = format!(
        "trap : INT; {weir} exec --upstream {seeds} -- sh -c '{script}'; echo code $?; read _"
    );
    let terminal = Terminal::open(80, 24, &line);
    terminal.wait_for("the command", |screen| screen.contains("waiting"));
    terminal.tell(&["send-keys", "C-c"]);
    terminal.wait_for("weir to serve on", |screen| screen.contains("serving"));
    terminal.tell(&["send-keys", "interrupts", "Enter"]);
    let screen = terminal.wait_for("the end", |screen| screen.contains("code "));
    assert!(screen.contains("interrupts 1\ncode 5"), "{screen}");
}

#[test]
fn findings_follow_the_commands_output_and_fail_it_only_with_strict() {
    let cluster = Cluster::start([1]);
    for (flags, own, code) in [("", 0, 0), ("--strict", 0, 1), ("--strict", 9, 9)] {
        let script = "echo {weir}; read code; $W doctor --json; exit $code";
        let mut running = Running::start(&cluster, &format!("--log-level off {flags}"), script);
        let (mut client, broker) = cluster.link(running.address);
        let (produce, mut refusal) = (client.produce(KIB), samples::produce_reply());
        refusal.responses[0].partition_responses[0].error_code = 29;
        broker.expect(&produce);
        broker.answer(&produce, &refusal);
        client.read_frame();
        drop(client);
        writeln!(running.input, "{own}").unwrap();

        let outcome = running.outcome();
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
        assert!(outcome.stdout.contains("not-authorized"), "{outcome:?}");
        assert!(
            has_line(&outcome.stderr, &["not-authorized", "scripted", "orders"]),
            "{outcome:?}"
        );
        assert_eq!(outcome.stderr.contains("--strict"), code == 1, "{outcome:?}");
    }
}

#[test]
fn a_long_poll_that_the_command_left_behind_is_not_waited_for() {
    let cluster = Cluster::start([1]);
    let mut running = Running::until_told(&cluster, "--shutdown-grace 1h --request-deadline 1h");
    let (mut client, broker) = cluster.link(running.address);
    client.fetch();
    broker.receive();
    drop(client);
    writeln!(running.input, "0").unwrap();
    let outcome = running.outcome();
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
}

#[test]
fn what_the_command_sent_last_still_reaches_the_broker() {
    let cluster = Cluster::start([1]);
    let mut running = Running::until_told(&cluster, "--limit-produce-rate 64KiB");
    let (mut client, broker) = cluster.link(running.address);
    let unanswered = samples::produce(32 * KIB).with_acks(0);
    let sent = [(); 4].map(|()| client.send(PRODUCE_VERSION, &unanswered));
    drop(client);
    writeln!(running.input, "0").unwrap();
    sent.iter().for_each(|request| broker.expect(request));
    broker.expect_closed();
    drop(broker);
    assert_eq!(running.outcome().code, Some(0));
}
