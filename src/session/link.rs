//! A session between a pretend client and a pretend broker, on a clock that the test moves.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use clap::{Args, Command, FromArgMatches};

use super::frames;
use crate::cluster::Cluster;
use crate::flow::{FlowSettings, Memory};
use crate::metrics::{Pause, Side};
use crate::session::{Close, Pass, Rules, Session, Shared, Stop, Turn};

pub struct Link {
    pub session: Session,
    pub now: Instant,
    /// By the side that they came from.
    unconsumed: [Vec<u8>; 2],
    output: [Vec<u8>; 2],
    answered: usize,
    pub closed: Option<Close>,
}

pub fn shared(flags: &str, advertised_host: &str) -> Arc<Shared> {
    let command = FlowSettings::augment_args(Command::new("weir").no_binary_name(true));
    let flow = FlowSettings::from_arg_matches(&command.get_matches_from(flags.split_whitespace()));
    let flow = flow.unwrap();
    let cluster = Cluster::for_tests(advertised_host, flow.broker_produce_bytes);
    Shared::new(cluster, Memory::new(flow.buffer_memory), Rules::for_tests(&flow))
}

impl Link {
    pub fn new(flags: &str) -> Self {
        Self::to(&shared(flags, "weir"))
    }

    pub fn to(shared: &Arc<Shared>) -> Self {
        let seen = shared.metrics.register(([127, 0, 0, 1], 1).into(), 1, Waker::noop().clone());
        let broker = shared.cluster.seeds()[0].clone();
        Self {
            session: Session::new(shared.clone(), broker, seen, None),
            now: Instant::now(),
            unconsumed: Default::default(),
            output: Default::default(),
            answered: 0,
            closed: None,
        }
    }

    pub fn client_sends(&mut self, bytes: impl AsRef<[u8]>) {
        self.arrive(Side::Client, bytes.as_ref());
    }

    pub fn broker_sends(&mut self, bytes: impl AsRef<[u8]>) {
        self.arrive(Side::Broker, bytes.as_ref());
    }

    /// Answers requests that were numbered from 0 and were all Produce.
    pub fn broker_answers(&mut self, count: usize) {
        for _ in 0..count {
            self.broker_sends(frames::produced(self.answered as i32, 0));
            self.answered += 1;
        }
    }

    pub fn broker_received(&self) -> usize {
        frames::split(self.bytes_from(Side::Client)).len()
    }

    /// What has gone out to the other side.
    pub fn bytes_from(&self, side: Side) -> &[u8] {
        &self.output[side as usize]
    }

    pub fn paused_by(&self) -> Vec<Pause> {
        Pause::ALL.into_iter().filter(|&why| self.session.gate(Side::Client).has(why)).collect()
    }

    pub fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.turn();
    }

    /// Like the relay, sends opaque bytes round the session where it can.
    fn arrive(&mut self, from: Side, mut bytes: &[u8]) {
        let opaque = self.session.opaque(from).min(bytes.len());
        if opaque > 100 && self.closed.is_none() && self.unconsumed[from as usize].is_empty() {
            self.session.bypass(from, opaque, self.now);
            self.output[from as usize].extend(bytes.split_off(..opaque).unwrap());
        }
        self.unconsumed[from as usize].extend(bytes);
        self.turn();
    }

    /// What the relay does on each wake-up.
    pub fn turn(&mut self) {
        if self.closed.is_none() {
            self.closed = self.try_turn().err();
        }
    }

    fn try_turn(&mut self) -> Result<(), Close> {
        self.session.begin_turn(self.now);
        while self.pass(Side::Client)? | self.pass(Side::Broker)? {}
        self.session.end_turn(self.now).map(drop)
    }

    fn pass(&mut self, from: Side) -> Result<bool, Close> {
        let is_blocked = self.session.gate(from).has(Pause::ClientNotReading);
        if is_blocked {
            return Ok(false);
        }
        let mut pass = Pass::new(&self.unconsumed[from as usize]);
        let stop = self.session.pass(from, &mut pass, Turn { now: self.now, waker: Waker::noop() });
        self.output[from as usize].extend(pass.output());
        let (consumed, has_output) = (pass.consumed(), !pass.output().is_empty());
        self.unconsumed[from as usize].drain(..consumed);
        self.session.set_output_waiting(from, false, self.now);
        Ok(stop? == Stop::Again || consumed > 0 || has_output)
    }
}
