//! Apache Kafka's Java client as a load: `Load.java` does what it is told, and tells what it saw.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use proto_tests::kafka::{Jvm, Release};
use proto_tests::process::Process;
use proto_tests::wait::PATIENCE;

use super::{Journal, Kind, Producer};
use crate::checker::{Fate, partition_of};

pub struct Java {
    orders: PipeWriter,
    /// For each `commit`, `abort` and `flush`, whether its records are to be seen.
    outcomes: Receiver<bool>,
    journal: Arc<Journal>,
}

impl Java {
    /// Also returns the thread that follows the group, and ends the JVM when told to stop.
    pub fn start(bootstrap: &str, ca_file: &str, journal: &Arc<Journal>) -> (Self, JoinHandle<()>) {
        let classpath = Release::get(Release::LATEST).with_scenarios().classpath();
        let (input, orders) = io::pipe().unwrap();
        let mut command = Jvm::command(&classpath, "weir.Load");
        command.args([bootstrap, ca_file, &journal.topic, &format!("{:?}", journal.kind)]);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Process::spawn(&mut command).expect("start java");

        let log = BufReader::new(process.take_stderr().unwrap()).lines().map_while(Result::ok);
        thread::spawn(|| log.for_each(|line| eprintln!("java: {line}")));
        let (sender, outcomes) = mpsc::channel();
        let followed = Arc::clone(journal);
        let following = thread::spawn(move || {
            let mut lines = BufReader::new(process.take_stdout().unwrap()).lines();
            // The members print a line at each poll, so this never waits long.
            while !followed.stop_consuming.load(Relaxed) {
                let line = lines.next().expect("the Java client goes on").unwrap();
                match line.strip_prefix("outcome ") {
                    Some(outcome) => _ = sender.send(outcome.parse().unwrap()),
                    None => note(&line, &followed),
                }
            }
        });
        (Self { orders, outcomes, journal: Arc::clone(journal) }, following)
    }

    fn tell(&self, order: &str) {
        (&self.orders).write_all(format!("{order}\n").as_bytes()).expect("the Java client listens");
    }

    fn ask(&self, order: &str) -> bool {
        self.tell(order);
        self.outcomes.recv_timeout(4 * PATIENCE).expect("the Java client answers")
    }
}

impl Producer for Java {
    fn burst(&self, count: usize, is_to_commit: bool) -> bool {
        let is_transactional = self.journal.kind == Kind::Transactional;
        if is_transactional {
            self.tell("begin");
        }
        for _ in 0..count {
            let number = self.journal.next_number();
            let value = BASE64.encode(self.journal.value(number));
            self.tell(&format!("send {} {number} {value}", partition_of(number)));
        }
        is_transactional && self.ask(if is_to_commit { "commit" } else { "abort" })
    }

    fn flush(&self) {
        self.ask("flush");
    }
}

fn note(line: &str, journal: &Journal) {
    let words = Vec::from_iter(line.split(' '));
    let number = |index: usize| words[index].parse::<usize>().unwrap();
    match words[0] {
        "polled" => {}
        "acknowledged" => journal.pages().fates[number(1)] = Fate::Acknowledged,
        "assigned" => journal.pages().group.assign(number(1), number(2)),
        "committed" => journal.pages().group.commit(number(1), number(2) as i64),
        "read" => {
            let [key, value] = [words[4], words[5]].map(|word| BASE64.decode(word).unwrap());
            let sighting = journal.sighting(number(2) as i32, number(3) as i64, &key, &value);
            journal.pages().note_for_member(number(1), sighting);
        }
        _ => panic!("the Java client said: {line}"),
    }
}
