//! Logs within one process.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::LogError;

pub(super) const CAPACITY_BYTES: usize = 1 << 30;

#[derive(Debug, Default)]
struct Log {
    trimmed: u64,
    records: VecDeque<Bytes>,
}

impl Log {
    fn end(&self) -> u64 {
        self.trimmed + self.records.len() as u64
    }
}

/// Every log, by its subject.
#[derive(Debug, Default)]
pub(in crate::bus) struct MemoryLogs(Mutex<HashMap<String, watch::Sender<Log>>>);

#[derive(Debug)]
pub(super) struct Tail(watch::Receiver<Log>);

impl MemoryLogs {
    fn with<T>(&self, subject: &str, work: impl FnOnce(&watch::Sender<Log>) -> T) -> Result<T, LogError> {
        self.0.lock().get(subject).map(work).ok_or(LogError::Gone)
    }

    pub(super) fn create(&self, subject: String) {
        self.0.lock().entry(subject).or_default();
    }

    pub(super) fn delete(&self, subject: &str) -> Result<(), LogError> {
        self.0.lock().remove(subject).map(drop).ok_or(LogError::Gone)
    }

    pub(super) fn subjects(&self) -> Vec<(String, usize)> {
        let bytes = |log: &watch::Sender<Log>| log.borrow().records.iter().map(Bytes::len).sum();
        self.0.lock().iter().map(|(subject, log)| (subject.clone(), bytes(log))).collect()
    }

    pub(super) fn append(&self, subject: &str, record: Bytes) -> Result<u64, LogError> {
        self.with(subject, |log| {
            log.send_modify(|log| log.records.push_back(record));
            log.borrow().end()
        })
    }

    pub(super) fn trim(&self, subject: &str, position: u64) -> Result<(), LogError> {
        self.with(subject, |log| {
            log.send_modify(|log| {
                let count = (position.saturating_sub(log.trimmed + 1) as usize).min(log.records.len());
                log.trimmed += log.records.drain(..count).len() as u64;
            })
        })
    }

    pub(super) fn follow(&self, subject: &str) -> Result<(u64, Tail), LogError> {
        self.with(subject, |log| (log.borrow().end(), Tail(log.subscribe())))
    }
}

impl Tail {
    pub(super) async fn after(&mut self, position: u64) -> Option<(u64, Bytes)> {
        let log = self.0.wait_for(|log| log.end() > position.max(log.trimmed)).await.ok()?;
        let at = position.saturating_sub(log.trimmed);
        Some((log.trimmed + at + 1, log.records[at as usize].clone()))
    }
}
