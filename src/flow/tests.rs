//! The order in which waiters are served.

use std::task::Waker;

use super::fair::{Claimant, FairOrder};
use super::{Account, Budget};

/// Connections that ask again as soon as they are served: their client, weight and request size.
struct Line {
    order: FairOrder,
    connections: Vec<(&'static str, u32, usize)>,
    /// The connection behind each ticket number.
    tickets: Vec<usize>,
}

impl Line {
    fn new(groups: &[(usize, (&'static str, u32, usize))]) -> Self {
        let mut line = Self { order: FairOrder::default(), connections: vec![], tickets: vec![] };
        for &(count, connection) in groups {
            (0..count).for_each(|_| _ = line.join(connection));
        }
        line
    }

    fn join(&mut self, connection: (&'static str, u32, usize)) -> usize {
        self.connections.push(connection);
        self.ask(self.connections.len() - 1);
        self.connections.len() - 1
    }

    fn ask(&mut self, index: usize) {
        let (client, weight, amount) = self.connections[index];
        let claimant = Claimant { client, connection: index as u64, weight };
        self.order.add(self.tickets.len() as u64, amount, claimant);
        self.tickets.push(index);
    }

    fn grant(&mut self) -> usize {
        let number = self.order.first().unwrap();
        self.order.grant(number);
        self.tickets[number as usize]
    }

    /// Returns the bytes that each connection got.
    fn serve(&mut self, grants: usize) -> Vec<usize> {
        let mut bytes = vec![0; self.connections.len()];
        for _ in 0..grants {
            let index = self.grant();
            bytes[index] += self.connections[index].2;
            self.ask(index);
        }
        bytes
    }
}

#[track_caller]
fn assert_near(first: &[usize], second: &[usize]) {
    let ratio = first.iter().sum::<usize>() as f64 / second.iter().sum::<usize>() as f64;
    assert!((0.95..1.05).contains(&ratio), "{first:?} against {second:?}");
}

#[test]
fn clients_get_equal_bytes_whatever_their_connections_and_sizes() {
    let bytes = Line::new(&[(4, ("few", 1, 1000)), (32, ("many", 1, 8000))]).serve(2000);
    assert_near(&bytes[..4], &bytes[4..]);
}

#[test]
fn a_clients_connections_get_equal_bytes() {
    let bytes = Line::new(&[(2, ("one", 1, 1000)), (2, ("one", 1, 4000))]).serve(2000);
    assert_near(&bytes[..2], &bytes[2..]);
}

#[test]
fn weights_multiply_a_share() {
    let bytes = Line::new(&[(2, ("heavy", 16, 1000)), (2, ("light", 1, 1000))]).serve(2000);
    assert_near(&bytes[..2], &[16 * (bytes[2] + bytes[3])]);
}

#[test]
fn a_small_request_goes_first_under_any_client_id() {
    for client in ["flood", "polite"] {
        for served_before in [0, 7, 200, 333] {
            let mut line = Line::new(&[(200, ("flood", 1, 16_000))]);
            line.serve(served_before);
            let polite = line.join((client, 1, 200));
            assert_eq!(line.grant(), polite);
        }
    }
}

#[test]
fn ever_new_connections_cannot_starve_a_large_request() {
    let mut line = Line::new(&[(1, ("one", 1, 10_000))]);
    let passed = (0..1000).take_while(|_| line.join(("one", 1, 100)) == line.grant()).count();
    assert!((99..=200).contains(&passed), "{passed}");
}

#[test]
fn whoever_waited_longest_is_held_back_for_whoever_passes() {
    let mut line = Line::new(&[(3, ("flood", 1, 1000)), (1, ("polite", 1, 10))]);
    (0..4).for_each(|_| _ = line.grant());
    assert_eq!(line.order.overtakes, [(("flood".into(), "polite".into()), 1)].into());
}

#[test]
fn only_a_much_smaller_request_passes_a_full_window_and_never_the_ceiling() {
    for (ceiling, amount, passes) in [(9000, 100, true), (9000, 101, false), (1699, 100, false)] {
        let budget = Budget::new(ceiling);
        budget.set_window(1);
        let ask = |connection, amount| {
            let mut account = Account::new(budget.clone());
            let claimant = Claimant { client: "app", connection, weight: 1 };
            (account.poll_take_as(Some(claimant), amount, Waker::noop()), account)
        };
        let asks = [ask(1, 1600), ask(2, 1600), ask(3, amount)];
        assert_eq!(asks.map(|(is_granted, _)| is_granted), [true, false, passes]);
    }
}
