//! Which transactions are open. Their writes and their ends go over different connections, whose
//! notes come in any order.

use std::time::{Duration, Instant};

use super::{Intake, Ledger, Seen};
use crate::filters::doctor::Name;
use crate::filters::doctor::notes::TransactionNotes;
use crate::filters::doctor::table::Weigh;

#[derive(Debug)]
pub(in crate::filters::doctor) struct Transaction {
    pub seen: Seen,
    pub client: Name,
    pub topic: Option<Name>,
    /// `None` if its producer did not start through this weir, so its ends may not pass here.
    pub timeout: Option<Duration>,
    pub open_since: Option<Instant>,
    last_write: Option<Instant>,
    last_end: Option<Instant>,
}

impl Weigh for Transaction {
    fn weight(&self) -> usize {
        self.client.weight() + self.topic.weight()
    }
}

impl Ledger {
    pub(super) fn absorb_transactions(&mut self, intake: &mut Intake<'_>) {
        let (notes, now) = (intake.notes, intake.now);
        for (id, new) in notes.transactions.iter() {
            let begin = || Transaction::new(notes.client.clone(), now).into();
            let Some(known) = self.transactions.entry_or(id, intake.allowance, begin) else {
                continue;
            };
            (known.seen.last, known.client) = (now, notes.client.clone());
            known.topic = intake.topic(&new.topic).or(known.topic.take());
            known.absorb(new);
        }
    }
}

impl Transaction {
    fn new(client: Name, now: Instant) -> Self {
        let [open_since, last_write, last_end] = [None; 3];
        let seen = Seen::at(now);
        Self { seen, client, topic: None, timeout: None, open_since, last_write, last_end }
    }

    fn absorb(&mut self, new: &TransactionNotes) {
        let first_write = new.written.as_ref().map(|written| written.start);
        self.timeout = new.timeout.or(self.timeout);
        self.last_write = self.last_write.max(new.written.as_ref().map(|written| written.end));
        self.last_end = self.last_end.max(new.ended);
        let writes = [self.open_since, first_write, self.last_write].into_iter();
        self.open_since = writes.filter(|write| *write > self.last_end).flatten().min();
    }
}
