//! Which cluster weir serves, and which addresses have shown that they belong to another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracing::{info, warn};

use super::{Broker, Cluster, ClusterError};
use crate::lock::lock;

impl Cluster {
    pub fn is_pinned(&self) -> bool {
        self.pinned_id.is_some()
    }

    pub fn id(&self) -> Option<Box<str>> {
        lock(&self.id).clone()
    }

    /// Notes the cluster id in a reply from `broker`. It is empty if the reply has none.
    pub fn check_id(&self, broker: &Broker, found: Box<str>) -> Result<(), ClusterError> {
        if found.is_empty() {
            return Ok(());
        }
        let mut id = lock(&self.id);
        let shown_before = broker.show_cluster_id(Some(found.clone()));
        match id.clone() {
            None => info!(cluster_id = %found, "found the cluster"),
            Some(served) if served == found => {}
            Some(served) => {
                // Only a seed that was in the old cluster can say that it has been replaced.
                let was_member = broker.id.is_some() || shown_before.as_ref() == Some(&served);
                if !(self.is_pinned() || was_member && self.is_seed(broker)) {
                    let address = broker.address();
                    return Err(ClusterError::OtherCluster { address, found, served });
                }
                warn!(from = %served, to = %found, "the cluster id has changed");
                self.forget_members_of(&served);
            }
        }
        if id.replace(found.clone()).as_ref() != Some(&found) {
            self.news.notify_one();
        }
        let outcome = self.compare_with_pinned(found);
        self.is_confirmed.store(outcome.is_ok(), Relaxed);
        outcome
    }

    /// Where only clients can log in, weir cannot check the id before it takes their records.
    pub fn check_before_writing(&self, broker: &Broker) -> Result<(), ClusterError> {
        if !self.needs_client_login.load(Relaxed) {
            return Ok(());
        }
        if self.is_pinned() && !self.is_confirmed.load(Relaxed) {
            self.compare_with_pinned(self.id().ok_or(ClusterError::Unconfirmed)?)?;
        }
        // The cluster has not named this address, so another seed's id says nothing about it.
        if broker.id.is_none() && self.seeds.len() > 1 && self.id().is_some() {
            self.check_membership(broker)?;
            let is_named = || self.brokers.iter().any(|named| named.address() == broker.address());
            if broker.cluster_id().is_none() && !is_named() {
                return Err(ClusterError::Unconfirmed);
            }
        }
        Ok(())
    }

    /// Where only clients can log in, their replies are all that shows a wrong cluster.
    pub(super) fn wrong_id_shown_to_clients(&self) -> Option<ClusterError> {
        let found = self.id().filter(|_| self.needs_client_login.load(Relaxed))?;
        self.compare_with_pinned(found).err()
    }

    /// Where only clients can log in, a probe passes at any cluster, so what an address has shown
    /// must count. If all have shown another cluster, only a client's next reply can clear one.
    pub(super) fn leave_out_strangers(&self, candidates: &mut Vec<Arc<Broker>>) {
        let may_be_member = |broker: &Arc<Broker>| self.check_membership(broker).is_ok();
        if self.needs_client_login.load(Relaxed) && candidates.iter().any(may_be_member) {
            candidates.retain(may_be_member);
        }
    }

    /// Fails if the last id that `broker` showed is another cluster's.
    fn check_membership(&self, broker: &Broker) -> Result<(), ClusterError> {
        let Some(found) = broker.cluster_id() else { return Ok(()) };
        match self.id() {
            Some(served) if !self.is_pinned() && served != found => {
                Err(ClusterError::OtherCluster { address: broker.address(), found, served })
            }
            _ => self.compare_with_pinned(found),
        }
    }

    fn compare_with_pinned(&self, found: Box<str>) -> Result<(), ClusterError> {
        match self.pinned_id.clone() {
            Some(pinned) if pinned != found => Err(ClusterError::WrongCluster { found, pinned }),
            _ => Ok(()),
        }
    }

    fn is_seed(&self, broker: &Broker) -> bool {
        self.seeds.iter().any(|seed| seed.address() == broker.address())
    }

    /// The other addresses of a replaced cluster may well have been replaced too.
    fn forget_members_of(&self, old_id: &str) {
        if self.is_pinned() {
            return;
        }
        for broker in self.brokers().iter().chain(&self.seeds) {
            if broker.cluster_id().as_deref() == Some(old_id) {
                broker.show_cluster_id(None);
            }
        }
    }
}
