//! The pacer against a simulated broker. Each case is compared with the same clients going direct.

use std::time::Duration;

use super::simulation::{CEILING, KIB, Outcome, Producers, World};
use crate::flow::Priority;

const FLOOD: Producers = Producers {
    client: "flood",
    connections: 32,
    depth: 5,
    bytes: 512 * KIB,
    rest: Duration::ZERO,
    priority: Some(Priority::Normal),
};
const POLITE: Producers =
    Producers { client: "polite", connections: 1, depth: 1, bytes: 200, rest: millis(5), ..FLOOD };
const BACKFILL: Producers = Producers { priority: Some(Priority::Background), ..FLOOD };
const OUTSIDER: Producers = Producers { client: "outsider", priority: None, ..FLOOD };

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Plays the same script through weir and direct.
struct Pair {
    weir: Outcome,
    direct: Outcome,
}

impl Pair {
    fn new(producers: &[Producers], script: impl Fn(&mut World) -> Outcome) -> Self {
        let direct = Vec::from_iter(producers.iter().map(|&it| Producers { priority: None, ..it }));
        let [weir, direct] = [producers, &direct].map(|them| script(&mut World::new(true, them)));
        Self { weir, direct }
    }

    fn rate(&self, client: &str) -> f64 {
        self.weir.rate(client) / self.direct.rate(client)
    }

    fn latency(&self, client: &str, part: f64) -> f64 {
        self.weir.latency(client, part) / self.direct.latency(client, part)
    }

    #[track_caller]
    fn expect_polite_first(&self) {
        let (p50, p99) = (self.latency("polite", 0.5), self.latency("polite", 0.99));
        let flood = self.rate("flood");
        assert!(p50 <= 0.15 && p99 <= 0.25 && flood >= 0.85, "{p50:.2} {p99:.2} {flood:.2}");
    }
}

fn settled(world: &mut World) -> Outcome {
    world.run(3.0);
    world.run(8.0)
}

#[test]
fn a_polite_client_passes_a_flood() {
    Pair::new(&[FLOOD, POLITE], settled).expect_polite_first();
}

#[test]
fn a_polite_client_passes_a_flood_of_small_requests() {
    let flood = Producers { connections: 200, bytes: 16 * KIB, ..FLOOD };
    Pair::new(&[flood, POLITE], settled).expect_polite_first();
}

#[test]
fn a_queue_of_two_seconds_is_gone_within_four_passes_through_it() {
    let flood = Producers { depth: 2, bytes: 1024 * KIB, ..FLOOD };
    let pair = Pair::new(&[flood, POLITE], |world| {
        world.work = millis(30);
        world.run(8.0);
        world.run(4.0)
    });
    let (p99, flood) = (pair.latency("polite", 0.99), pair.rate("flood"));
    assert!(p99 <= 0.25 && flood >= 0.9, "{p99:.2} {flood:.2}");
}

#[test]
fn the_clients_own_replies_serve_where_weir_cannot_probe() {
    let pair = Pair::new(&[FLOOD, POLITE], |world| {
        world.can_probe = false;
        settled(world)
    });
    pair.expect_polite_first();
}

#[test]
fn the_window_follows_a_sudden_slowdown_and_the_recovery() {
    let slow = |world: &mut World| {
        world.run(3.0);
        world.work *= 4;
        settled(world)
    };
    Pair::new(&[FLOOD, POLITE], slow).expect_polite_first();
    let recovered = Pair::new(&[FLOOD, POLITE], |world| {
        slow(world);
        world.work /= 4;
        settled(world)
    });
    recovered.expect_polite_first();
}

#[test]
fn pauses_for_garbage_collection_do_not_upset_it() {
    let pair = Pair::new(&[FLOOD, POLITE], |world| {
        for _ in 0..5 {
            world.run(1.3);
            world.pause(millis(300));
        }
        settled(world)
    });
    pair.expect_polite_first();
}

#[test]
fn a_pause_or_a_slowdown_at_any_moment_of_the_first_cut_does_not_undo_it() {
    let troubles: [fn(&mut World); 2] = [|world| world.pause(millis(300)), |world| world.work *= 2];
    for (trouble, fifths) in troubles.iter().flat_map(|it| (3..9).map(move |at| (it, at))) {
        let mut world = World::new(true, &[FLOOD]);
        world.run(f64::from(fifths) / 5.0);
        trouble(&mut world);
        world.run(3.0);
        let window = world.load.produce.budget.window();
        assert!(window < CEILING / 8, "{window} after trouble at {fifths} fifths of a second");
    }
}

#[test]
fn a_polite_client_is_no_worse_off_while_a_flood_begins() {
    let pair = Pair::new(&[FLOOD, POLITE], |world| world.run(2.0));
    assert!(pair.latency("polite", 1.0) < 1.2, "{}", pair.latency("polite", 1.0));
}

#[test]
fn a_long_link_and_slow_replicas_keep_their_throughput() {
    for (one_way, replication) in [(25, 0), (0, 50)] {
        let pair = Pair::new(&[FLOOD], |world| {
            (world.one_way, world.replication) = (millis(one_way), millis(replication));
            settled(world)
        });
        assert!(pair.rate("flood") >= 0.95, "{one_way} {replication}: {}", pair.rate("flood"));
    }
}

#[test]
fn a_small_window_grows_when_replicas_become_slow() {
    let pair = Pair::new(&[FLOOD], |world| {
        world.run(3.0);
        world.replication = millis(100);
        settled(world)
    });
    assert!(pair.rate("flood") >= 0.9, "{}", pair.rate("flood"));
}

#[test]
fn a_lone_connection_is_never_probed_or_held() {
    let mut world = World::new(true, &[Producers { connections: 1, ..FLOOD }]);
    world.work *= 10;
    world.run(3.0);
    assert_eq!((world.probes_sent, world.load.produce.budget.waits()), (0, 0));
}

#[test]
fn a_fixed_budget_stays_at_its_ceiling() {
    let mut world = World::new(false, &[FLOOD]);
    world.run(3.0);
    assert_eq!((world.probes_sent, world.load.produce.budget.window()), (0, CEILING));
}

#[test]
fn after_a_flood_the_budget_returns_to_its_ceiling_and_probes_stop() {
    let mut world = World::new(true, &[FLOOD]);
    world.run(3.0);
    assert!(world.load.produce.budget.window() < CEILING / 16);
    world.stop("flood");
    world.run(12.0);
    let probes = world.probes_sent;
    world.run(2.0);
    assert_eq!((world.probes_sent, world.load.produce.budget.window()), (probes, CEILING));
}

#[test]
fn floods_get_equal_shares_whatever_their_connections() {
    let few = Producers { client: "few", connections: 4, ..FLOOD };
    let outcome = settled(&mut World::new(true, &[FLOOD, few]));
    let ratio = outcome.rate("few") / outcome.rate("flood");
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn a_flood_keeps_its_share_beside_one_that_goes_direct() {
    let from_the_start = Pair::new(&[FLOOD, OUTSIDER], settled);
    let later = Pair::new(&[FLOOD], |world| {
        world.run(3.0);
        world.add(OUTSIDER);
        world.run(3.0);
        settled(world)
    });
    for pair in [from_the_start, later] {
        assert!(pair.rate("flood") >= 0.8, "{}", pair.rate("flood"));
    }
}

#[test]
fn the_window_shrinks_again_when_the_outsider_leaves() {
    let pair = Pair::new(&[FLOOD, POLITE, OUTSIDER], |world| {
        world.run(10.0);
        world.stop("outsider");
        world.run(2.0);
        settled(world)
    });
    pair.expect_polite_first();
}

#[test]
fn background_traffic_spares_a_client_that_goes_direct() {
    let polite = Producers { priority: None, ..POLITE };
    Pair::new(&[BACKFILL, polite], settled).expect_polite_first();
}

#[test]
fn background_traffic_yields_to_an_outsider_but_never_times_out() {
    for connections in [1, 32] {
        let pair = Pair::new(&[Producers { connections, ..BACKFILL }], |world| {
            world.run(1.0);
            world.add(OUTSIDER);
            world.run(20.0);
            world.run(20.0)
        });
        assert!((0.03..0.2).contains(&pair.rate("flood")), "{}", pair.rate("flood"));
        assert!(pair.weir.latency("flood", 1.0) < 20.0);
    }
}

#[test]
fn the_floor_carries_a_background_client_that_pipelines_small_requests() {
    let mut world =
        World::new(true, &[Producers { connections: 1, depth: 500, bytes: KIB, ..BACKFILL }]);
    // Others keep a queue that is just too long for background traffic.
    world.add(Producers { connections: 4, ..OUTSIDER });
    let outcome = world.run(15.0);
    assert!(outcome.rate("flood") > 40.0 * KIB as f64, "{}", outcome.rate("flood"));
}

#[test]
fn high_priority_goes_first_and_normal_never_times_out() {
    let high = Producers { client: "high", priority: Some(Priority::High), ..FLOOD };
    let mut world = World::new(true, &[FLOOD, high]);
    world.run(15.0);
    let outcome = world.run(15.0);
    assert!(outcome.rate("high") > 8.0 * outcome.rate("flood"));
    assert!(outcome.latency("flood", 1.0) < 20.0);
}
