//! Saves an instance as its difference from a new one, so that a guest needs no code for it.

use bytes::Bytes;
use fogline_protocol::components::{State, state::Run};
use prost::Message;
use wasmtime::{V128, Val};

use crate::sandbox::Sandbox;

const PAGE_BYTES: usize = 64 << 10;
/// Memory is compared a stretch at a time, and in a stretch that differs, a block at a time.
const STRETCH_BYTES: usize = 4_096;
const BLOCK_BYTES: usize = 64;
static ZEROS: [u8; STRETCH_BYTES] = [0; STRETCH_BYTES];

/// A copy of an instance's memory, in stretches. A stretch that is all zeros is `None`.
#[derive(Debug)]
pub(crate) struct Image {
    stretches: Vec<Option<Box<[u8]>>>,
}

impl Image {
    pub(crate) fn of(memory: &[u8]) -> Self {
        let stretches =
            memory.chunks(STRETCH_BYTES).map(|stretch| (stretch != ZEROS).then(|| stretch.into()));
        Self { stretches: stretches.collect() }
    }

    pub(crate) fn len(&self) -> usize {
        self.stretches.len() * STRETCH_BYTES
    }

    pub(crate) fn weight_bytes(&self) -> usize {
        self.stretches.iter().flatten().count() * STRETCH_BYTES
    }

    fn changes(&self, memory: &[u8]) -> Vec<Run> {
        let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
        for (index, stretch) in memory.chunks(STRETCH_BYTES).enumerate() {
            let was = self.stretches.get(index).and_then(Option::as_deref).unwrap_or(&ZEROS);
            if stretch == was {
                continue;
            }
            let starts = (index * STRETCH_BYTES..).step_by(BLOCK_BYTES);
            for (at, (block, was)) in starts.zip(stretch.chunks(BLOCK_BYTES).zip(was.chunks(BLOCK_BYTES))) {
                match ranges.last_mut() {
                    _ if block == was => {}
                    Some(last) if last.end == at => last.end += BLOCK_BYTES,
                    _ => ranges.push(at..at + BLOCK_BYTES),
                }
            }
        }
        let run = |range: std::ops::Range<usize>| Run {
            offset: range.start as u32,
            data: Bytes::copy_from_slice(&memory[range]),
        };
        ranges.into_iter().map(run).collect()
    }
}

pub(crate) fn save(sandbox: &mut Sandbox, new: &Image) -> Bytes {
    let bits = sandbox.globals.iter().map(|global| match global.get(&mut sandbox.store) {
        Val::I32(value) => value as u32 as u128,
        Val::I64(value) => value as u64 as u128,
        Val::F32(bits) => bits.into(),
        Val::F64(bits) => bits.into(),
        Val::V128(bits) => bits.as_u128(),
        _ => 0,
    });
    let globals = bits.flat_map(u128::to_le_bytes).collect();
    let memory = sandbox.memory();
    State { memory_pages: (memory.len() / PAGE_BYTES) as u32, runs: new.changes(memory), globals }
        .encode_to_vec()
        .into()
}

/// Loads a saved state into a new instance. Returns `None` if the state does not fit the instance's module.
pub(crate) fn load(Sandbox { store, memory, globals, .. }: &mut Sandbox, state: Bytes) -> Option<()> {
    let state = State::decode(state).ok().filter(|state| state.globals.len() == 16 * globals.len())?;
    let more_pages = u64::from(state.memory_pages).checked_sub(memory.size(&*store))?;
    memory.grow(&mut *store, more_pages).ok()?;
    for Run { offset, data } in state.runs {
        memory.write(&mut *store, offset as usize, &data).ok()?;
    }
    for (global, bits) in globals.iter().zip(state.globals.as_chunks().0) {
        let bits = u128::from_le_bytes(*bits);
        let value = match global.get(&mut *store) {
            Val::I32(_) => Val::I32(bits as i32),
            Val::I64(_) => Val::I64(bits as i64),
            Val::F32(_) => Val::F32(bits as u32),
            Val::F64(_) => Val::F64(bits as u64),
            _ => Val::V128(V128::from(bits)),
        };
        global.set(&mut *store, value).ok()?;
    }
    Some(())
}
