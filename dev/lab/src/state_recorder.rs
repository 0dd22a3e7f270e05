//! Records each step of a worker's groups in a file, so that an experiment can compare a game's screen with them.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use bytes::{Buf, BufMut};
use fogline_protocol::{Epoch, ObjectId, Tick};
use fogline_worker::StepObserver;

const OBJECT_BYTES: usize = 20;

/// Appends each step of a worker's leases to a file, which `read` parses.
#[derive(Debug, Clone)]
pub struct StateRecorder(Arc<File>);

/// One step of one lease.
#[derive(Debug)]
pub struct Step<'a> {
    pub epoch: Epoch,
    pub tick: Tick,
    /// The tick from which this epoch counts, once the worker has received the commit.
    pub committed: Option<Tick>,
    objects: &'a [u8],
}

impl StateRecorder {
    pub fn open(path: &str) -> io::Result<Self> {
        File::options().create(true).append(true).open(path).map(|file| Self(file.into()))
    }
}

impl StepObserver for StateRecorder {
    fn stepped(&self, step: fogline_lease::Step<'_>) {
        let Some(table) = step.table else { return };
        let committed = step.committed.map_or(0, |tick| tick.0 + 1);
        let count = table.iter().count();
        let mut bytes = [step.epoch.0, step.tick.0, committed, count as u64].map(u64::to_be_bytes).concat();
        for object in table.iter() {
            bytes.put_u64(object.id.to_bits());
            for coordinate in object.motion.pose.position.to_array() {
                bytes.put_f32(coordinate);
            }
        }
        if let Err(error) = (&*self.0).write_all(&bytes) {
            tracing::warn!(%error, "cannot write the witness's file");
        }
    }
}

/// Parses the steps in a recorder's file. A last step that is incomplete is left out.
pub fn read(mut file: &[u8]) -> impl Iterator<Item = Step<'_>> {
    std::iter::from_fn(move || {
        let [epoch, tick, committed, count] = [(); 4].map(|()| file.try_get_u64().ok());
        let objects;
        (objects, file) = file.split_at_checked((count? as usize).checked_mul(OBJECT_BYTES)?)?;
        Some(Step {
            epoch: Epoch(epoch?),
            tick: Tick(tick?),
            committed: committed?.checked_sub(1).map(Tick),
            objects,
        })
    })
}

impl Step<'_> {
    pub fn positions(&self) -> impl Iterator<Item = (ObjectId, [f32; 3])> {
        self.objects
            .chunks(OBJECT_BYTES)
            .map(|mut bytes| (ObjectId::from_bits(bytes.get_u64()), [(); 3].map(|()| bytes.get_f32())))
    }
}
