//! A whole connection: traffic both ways in any pieces, among stalls, reloads, logins and time.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use super::choices::Choices;
use super::frames::{PADDINGS, PARSED, request};
use crate::filters::Filters;
use crate::flow::{Account, Backlog, Pause};
use crate::harness::{Flags, Link, framed, split};
use crate::session::Side;
use crate::wire::{Api, RequestHead};

const SIDES: [Side; 2] = [Side::Client, Side::Broker];
const UNPARSED: [Api; 4] = [Api::JOIN_GROUP, Api::SASL_AUTHENTICATE, Api(22), Api(200)];
const LIFETIMES: [Option<Duration>; 3] =
    [None, Some(Duration::from_secs(5)), Some(Duration::from_secs(3600))];
const MOST_MOVES: usize = 200;

static FLAGS: LazyLock<[Flags; 6]> = LazyLock::new(|| {
    [
        "",
        "--in-flight-requests-high 2 --in-flight-bytes-high 90 --broker-produce-bytes 64 --priority background",
        "--buffer-memory 64KiB --max-request-size 10KiB --request-deadline 5s",
        "--fetch-tuning wait,order,sessions --fetch-session-partitions 1",
        "--read-only --buffer-memory 64KiB --in-flight-requests-high 3",
        "--limit-produce-rate 8KiB --limit-fetch-rate 8KiB --limit-connections 1",
    ]
    .map(Flags::new)
});

/// Nothing may be lost, reordered or invented, nothing may hang, and all that is taken comes back.
pub fn connection(input: &[u8]) {
    let mut choices = Choices(input);
    let (shared, filters) = choices.among(&*FLAGS).start("weir");
    let mut play = Play::new(Link::to(&shared), filters);
    if choices.flag() {
        play.lifetime = *choices.among(&LIFETIMES);
        play.link.session.logged_in(play.lifetime, play.link.now);
    }
    for _ in 0..MOST_MOVES {
        if choices.are_left() && play.link.closed.is_none() {
            play.make_move(&mut choices);
        }
    }
    play.settle();
    if !play.is_garbled {
        play.check();
    }

    drop(play);
    assert_eq!(
        (shared.memory.used(), shared.cluster.seeds()[0].load.produce.budget.used()),
        (0, 0)
    );
    for reason in Pause::ALL {
        assert_eq!(shared.pauses.of(reason).totals(std::time::Instant::now()).paused_now, 0);
    }
}

struct Play {
    link: Link,
    filters: Filters,
    /// A request's correlation id is its place here.
    requests: Vec<Vec<u8>>,
    replies: BTreeMap<usize, Vec<u8>>,
    /// By side: what has been written, and has not yet reached weir.
    on_the_way: [Vec<u8>; 2],
    /// How many requests the broker has dealt with, and how many more it takes for SASL tokens.
    served: usize,
    tokens_due: u8,
    /// What other connections hold of the budgets.
    rivals: Vec<Account>,
    crowd: Backlog,
    has_timed_out: bool,
    lifetime: Option<Duration>,
    client_has_left: bool,
    /// A peer has left the protocol, so there is no telling what is due.
    is_garbled: bool,
}

impl Play {
    fn new(link: Link, filters: Filters) -> Self {
        Self {
            crowd: link.session.shared().memory.backlog(),
            has_timed_out: false,
            link,
            filters,
            requests: Vec::new(),
            replies: BTreeMap::new(),
            on_the_way: Default::default(),
            served: 0,
            tokens_due: 0,
            rivals: Vec::new(),
            lifetime: None,
            client_has_left: false,
            is_garbled: false,
        }
    }

    fn make_move(&mut self, choices: &mut Choices<'_>) {
        let body = |choices: &mut Choices<'_>| {
            [choices.bytes(), &vec![0; *choices.among(&PADDINGS)], choices.bytes()].concat()
        };
        match choices.below(16) {
            0..=2 => {
                let api = *choices.among(&[&PARSED[..], &UNPARSED].concat());
                self.ask(api, choices.below(20) as i16, &body(choices));
            }
            3 | 4 => _ = self.answer(&body(choices)),
            5 | 6 => self.deliver(*choices.among(&SIDES), usize::MAX),
            7 | 8 => self.deliver(*choices.among(&SIDES), usize::from(choices.byte()).pow(2) / 16),
            9 => self.wait(u64::from(choices.byte()).pow(2)),
            10 => {
                self.link.stall(*choices.among(&SIDES), choices.flag().then(|| choices.below(30)))
            }
            11 => self.compete(choices.below(6)),
            12 => {
                let rules = choices.among(&*FLAGS).rules(&self.filters);
                self.link.session.shared().change_rules(|current| *current = rules);
            }
            13 => self.link.session.shared().change_rules(|rules| rules.shutting_down = true),
            14 => {
                self.client_has_left = true;
                self.link.leave(Side::Client);
            }
            _ => {
                self.is_garbled = true;
                self.on_the_way[choices.below(2)].extend(choices.bytes());
            }
        }
        self.poll();
    }

    fn poll(&mut self) {
        self.link.poll();
        if self.link.session.wants_login() {
            self.link.session.logged_in(self.lifetime, self.link.now);
            self.link.poll();
        }
    }

    fn wait(&mut self, millis: u64) {
        self.link.wait(millis);
        self.has_timed_out = self.link.closed.is_some();
    }

    fn ask(&mut self, api: Api, version: i16, body: &[u8]) {
        let frame = request(api, version, self.requests.len() as i32, body);
        self.on_the_way[Side::Client as usize].extend(&frame);
        self.requests.push(frame);
    }

    /// Has the broker deal with its next request. Returns whether there was one.
    fn answer(&mut self, body: &[u8]) -> bool {
        let received = split(self.link.bytes_from(Side::Client));
        let Some(&frame) = received.get(self.served).filter(|frame| frame.len() >= 12) else {
            return false;
        };
        self.served += 1;
        let head = RequestHead::read(frame, frame.len()).ok().filter(|_| self.tokens_due == 0);
        self.tokens_due = match &head {
            Some(RequestHead { api: Api::SASL_HANDSHAKE, version: 0, mechanism, .. })
                if body.starts_with(&[0, 0]) =>
            {
                1 + u8::from(mechanism.starts_with(b"SCRAM"))
            }
            _ => self.tokens_due.saturating_sub(1),
        };
        if head.is_none_or(|head| head.expects_reply) {
            let reply = framed(&[&frame[8..12], body].concat());
            self.on_the_way[Side::Broker as usize].extend(&reply);
            self.replies.insert(id_at(8, frame), reply);
        }
        true
    }

    fn deliver(&mut self, from: Side, most: usize) {
        let waiting = &mut self.on_the_way[from as usize];
        let bytes: Vec<u8> = waiting.drain(..most.min(waiting.len())).collect();
        if from == Side::Broker || !self.client_has_left {
            self.link.arrive(from, &bytes);
        }
    }

    /// Takes what is left of one budget, or gives that back and fills or empties the buffers.
    fn compete(&mut self, which: usize) {
        let (memory, broker) = (&self.link.session.shared().memory, self.link.session.broker());
        let budgets = [
            &broker.load.produce.budget,
            &memory.held_requests,
            &memory.held_replies,
            &memory.optional,
        ];
        let Some(&budget) = budgets.get(which) else {
            self.crowd.set(if which == budgets.len() { 0 } else { memory.limit() / 4 });
            return self.rivals.clear();
        };
        let mut rival = Account::new(budget.clone());
        rival.try_take(budget.capacity() - budget.used());
        self.rivals.push(rival);
    }

    /// From here on every peer does its part.
    fn settle(&mut self) {
        self.rivals.clear();
        self.crowd.set(0);
        for side in SIDES {
            self.link.stall(side, None);
            self.deliver(side, usize::MAX);
        }
        loop {
            self.poll();
            if self.link.closed.is_some() {
                break;
            } else if self.answer(&[0; 64]) {
                self.deliver(Side::Broker, usize::MAX);
            } else if self.link.session.gate(Side::Client).has(Pause::RateLimit) {
                self.wait(1000);
            } else {
                break;
            }
        }
    }

    fn check(&self) {
        let forwarded = in_order(self.link.bytes_from(Side::Client), 8);
        let returned = in_order(self.link.bytes_from(Side::Broker), 4);
        let api = |id: usize| Api(i16::from_be_bytes([self.requests[id][4], self.requests[id][5]]));
        for (&id, &frame) in &forwarded {
            let may_change = matches!(api(id), Api::FETCH | Api::SHARE_FETCH | Api::METADATA);
            assert!(may_change || frame == self.requests[id], "request {id} was changed");
        }
        for (&id, &frame) in returned.iter().filter(|(id, _)| forwarded.contains_key(id)) {
            let may_change = PARSED.contains(&api(id)) && api(id) != Api::SASL_HANDSHAKE;
            let sent = self.replies.get(&id).expect("the broker has answered");
            assert!(may_change || frame == sent, "reply {id} was changed");
        }
        if self.has_timed_out || self.link.session.fault().is_some() {
            return;
        }
        assert!(self.link.session.is_idle(), "it waits for what will never come");
        assert!(self.replies.keys().all(|id| returned.contains_key(id)), "a reply was lost");
        if !self.client_has_left && self.link.session.closing().is_none() {
            for id in 0..self.requests.len() {
                assert!(forwarded.contains_key(&id) || returned.contains_key(&id), "{id} was lost");
            }
        }
    }
}

/// The whole frames in `bytes` by their correlation ids, which must rise.
fn in_order(bytes: &[u8], id_place: usize) -> BTreeMap<usize, &[u8]> {
    let frames = Vec::from_iter(split(bytes).into_iter().map(|it| (id_at(id_place, it), it)));
    assert!(frames.is_sorted_by(|a, b| a.0 < b.0), "frames were reordered or repeated");
    frames.into_iter().collect()
}

fn id_at(place: usize, frame: &[u8]) -> usize {
    frame[place..][..4].iter().fold(0, |id, &byte| id << 8 | usize::from(byte))
}
