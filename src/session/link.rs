//! A session between a pretend client and a pretend broker, on a clock that the caller moves.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use clap::Parser;

use super::{Close, Pass, Rules, Session, Shared, Stop, Turn};
use crate::cluster::Cluster;
use crate::fetch::FetchSettings;
use crate::flow::{FlowSettings, LimitSettings, Memory};
use crate::metrics::{Pause, Side};

/// The settings that reach a session.
#[derive(Parser)]
#[command(no_binary_name = true)]
pub struct Flags {
    #[command(flatten)]
    flow: FlowSettings,
    #[command(flatten)]
    fetch: FetchSettings,
    #[command(flatten)]
    limits: LimitSettings,
}

impl Flags {
    pub fn new(flags: &str) -> Self {
        Self::parse_from(flags.split_whitespace())
    }

    pub fn rules(&self) -> Rules {
        Rules::new(&self.flow, &self.fetch, &self.limits, false)
    }

    pub fn shared(&self, advertised_host: &str) -> Arc<Shared> {
        let cluster = Cluster::for_tests(advertised_host, self.flow.produce_budget().ceiling);
        Shared::new(cluster, Memory::new(self.flow.buffer_memory), self.rules())
    }
}

pub struct Link {
    pub session: Session,
    pub now: Instant,
    /// These three are by the side that the bytes came from.
    unconsumed: [Vec<u8>; 2],
    output: [Vec<u8>; 2],
    /// The other side is not reading, so the next output gets stuck.
    is_stalled: [bool; 2],
    pub closed: Option<Close>,
}

impl Link {
    pub fn to(shared: &Arc<Shared>) -> Self {
        let seen = shared.metrics.register(([127, 0, 0, 1], 1).into(), 1, Waker::noop().clone());
        let broker = shared.cluster.seeds()[0].clone();
        Self {
            session: Session::new(shared.clone(), broker, seen, None),
            now: Instant::now(),
            unconsumed: Default::default(),
            output: Default::default(),
            is_stalled: [false; 2],
            closed: None,
        }
    }

    /// Like the relay, sends opaque bytes round the session where it can.
    pub fn arrive(&mut self, from: Side, mut bytes: &[u8]) {
        let opaque = self.session.opaque(from).min(bytes.len());
        let is_reading = self.closed.is_none() && self.session.gate(from).is_open();
        if opaque > 100 && is_reading && self.unconsumed[from as usize].is_empty() {
            self.session.bypass(from, opaque, self.now);
            self.output[from as usize].extend(bytes.split_off(..opaque).unwrap_or_default());
        }
        self.unconsumed[from as usize].extend(bytes);
        self.turn();
    }

    /// What has gone out to the other side.
    pub fn bytes_from(&self, side: Side) -> &[u8] {
        &self.output[side as usize]
    }

    pub fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.turn();
    }

    pub fn set_stalled(&mut self, from: Side, is_stalled: bool) {
        self.is_stalled[from as usize] = is_stalled;
        if !is_stalled {
            self.session.set_output_waiting(from, false, self.now);
        }
        self.turn();
    }

    /// The client closes its end, and may still read.
    pub fn client_leaves(&mut self) {
        self.unconsumed[Side::Client as usize].clear();
        self.session.end_requests(self.now);
        self.session.note_client_left();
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
        let gate = self.session.gate(from);
        if gate.has(Pause::ClientNotReading) || gate.has(Pause::BrokerNotReading) {
            return Ok(false);
        }
        let mut pass = Pass::new(&self.unconsumed[from as usize]);
        let stop = self.session.pass(from, &mut pass, Turn { now: self.now, waker: Waker::noop() });
        self.output[from as usize].extend(pass.output());
        let (consumed, has_output) = (pass.consumed(), !pass.output().is_empty());
        self.unconsumed[from as usize].drain(..consumed);
        let is_stuck = has_output && self.is_stalled[from as usize];
        self.session.set_output_waiting(from, is_stuck, self.now);
        Ok(stop? == Stop::Again || consumed > 0 || has_output)
    }
}

pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as i32).to_be_bytes(), body].concat()
}

/// The whole frames at the start of `bytes`.
pub fn split(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while let Some(length) = bytes.first_chunk().map(|prefix| u32::from_be_bytes(*prefix)) {
        let Some(frame) = bytes.split_off(..4 + length as usize) else { break };
        frames.push(frame);
    }
    frames
}
