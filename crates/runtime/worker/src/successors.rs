//! Lets each lease be replaced by one other, of the same group. A replacement needs no grant, so without this one
//! lease could open any number of others.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use fogline_protocol::bus::Successor;

use crate::service::Key;

/// A lease's successor can be changed this often, which is time enough for the last one to have been admitted.
const LEAST_GAP: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum BadSuccessor {
    #[error("a lease can be replaced only by one of the same group")]
    OtherGroup,
    #[error("the lease is being replaced already")]
    Busy,
    #[error("the lease is itself a replacement, and has not been handed its group")]
    NotArrived,
}

#[derive(Debug)]
struct Record {
    group: String,
    is_successor: bool,
    successor: Option<(Successor, Instant)>,
}

#[derive(Debug, Default)]
pub(crate) struct Successors(HashMap<Key, Record>);

impl Successors {
    pub(crate) fn on_admitted(&mut self, key: Key, group: String, is_successor: bool) {
        self.0.insert(key, Record { group, is_successor, successor: None });
    }

    pub(crate) fn retain(&mut self, is_running: impl Fn(&Key) -> bool) {
        self.0.retain(|key, _| is_running(key));
    }

    /// Gives a lease a successor. Returns the one that it had, which must now be released.
    pub(crate) fn appoint(
        &mut self,
        now: Instant,
        key: &Key,
        has_arrived: bool,
        successor: Successor,
    ) -> Result<Option<Successor>, BadSuccessor> {
        let record = self.0.get_mut(key).filter(|record| record.group == successor.group);
        let record = record.ok_or(BadSuccessor::OtherGroup)?;
        if record.is_successor && !has_arrived {
            return Err(BadSuccessor::NotArrived);
        } else if record.successor.as_ref().is_some_and(|(_, since)| now < *since + LEAST_GAP) {
            return Err(BadSuccessor::Busy);
        }
        Ok(record.successor.replace((successor, now)).map(|(displaced, _)| displaced))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_has_one_successor_of_its_own_group() {
        let now = Instant::now();
        let [first, second] = [1, 2].map(|lease| ("session".to_owned(), lease));
        let successor = |lease, group: &str| Successor { lease, group: group.into(), workers: Vec::new() };
        let mut successors = Successors::default();
        successors.on_admitted(first.clone(), "pile".into(), false);
        assert_eq!(
            successors.appoint(now, &first, true, successor(2, "other")),
            Err(BadSuccessor::OtherGroup)
        );
        assert_eq!(successors.appoint(now, &first, true, successor(2, "pile")), Ok(None));
        assert_eq!(successors.appoint(now, &first, true, successor(3, "pile")), Err(BadSuccessor::Busy));
        successors.on_admitted(second.clone(), "pile".into(), true);
        assert_eq!(
            successors.appoint(now, &second, false, successor(3, "pile")),
            Err(BadSuccessor::NotArrived)
        );
        let later = now + LEAST_GAP;
        assert_eq!(
            successors.appoint(later, &first, true, successor(3, "pile")),
            Ok(Some(successor(2, "pile")))
        );
    }
}
