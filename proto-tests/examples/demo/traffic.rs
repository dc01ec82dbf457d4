//! A steady producer and consumer, and a table of what weir does with them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::{Consumer, Ledger, Writer};
use proto_tests::wait::PATIENCE;
use proto_tests::weir::Weir;

const TICK: Duration = Duration::from_millis(50);
const RECORDS_PER_TICK: usize = 12;
const TICKS_PER_ROW: usize = 8;
const FEWEST_ROWS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Open,
    Closed,
}

pub struct Traffic<'a> {
    weir: &'a Weir,
    topic: &'a str,
    writer: Writer,
    reader: Consumer,
    ledger: Ledger,
}

impl<'a> Traffic<'a> {
    pub fn start(weir: &'a Weir, topic: &'a str) -> Self {
        let clients = |id| Librdkafka::new(weir.addr()).set("client.id", id);
        // One record a request, so that requests pile up quickly at a slow broker.
        let mut writer = clients("importer").writer(topic, &[("batch.num.messages", "1")]);
        let reader = clients("indexer").reader(topic);
        let mut ledger = Ledger::default();
        writer.write(RECORDS_PER_TICK);
        ledger.read_until(RECORDS_PER_TICK, &[&reader]);
        Self { weir, topic, writer, reader, ledger }
    }

    /// Prints a few rows, and more until weir's metrics have shown the gate in this state.
    pub fn run_until(&mut self, wanted: Gate) {
        println!("\n    sent  acknowledged  read back  in flight  pauses  gate");
        let deadline = Instant::now() + PATIENCE;
        let mut seen = Vec::new();
        while seen.len() < FEWEST_ROWS || seen.last() != Some(&wanted) {
            assert!(Instant::now() < deadline, "the gate was never {wanted:?}");
            for _ in 0..TICKS_PER_ROW {
                self.writer.send(RECORDS_PER_TICK);
                sleep(TICK);
                self.ledger.poll(&self.reader);
            }
            seen.push(self.print_row());
        }
    }

    /// Checks that every record came back, and returns their number.
    pub fn finish(mut self) -> usize {
        self.writer.flush();
        self.ledger.read_to_end(self.writer.sent(), self.topic, &self.reader);
        self.ledger.count()
    }

    fn print_row(&self) -> Gate {
        let metrics = self.weir.metrics();
        let at_high_mark = [("reason", "requests_in_flight")];
        let is_closed = metrics.sum("weir_paused_connections", &at_high_mark) > 0.0;
        println!(
            "{:8}  {:12}  {:9}  {:9}  {:6}  {}",
            self.writer.sent(),
            self.writer.delivered(),
            self.ledger.count(),
            metrics.sum("weir_in_flight_requests", &[]),
            metrics.sum("weir_pauses_total", &at_high_mark),
            if is_closed { "CLOSED" } else { "open" },
        );
        if is_closed { Gate::Closed } else { Gate::Open }
    }
}
