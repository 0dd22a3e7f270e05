//! Follows a world's log, and starts again from its beginning if it has been rewound or cannot be read.

use std::{
    convert::Infallible,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use fogline_platform::{LogError, worlds::WorldError};
use fogline_protocol::{Malformed, Name};
use fogline_tenancy::{Holding, NoRoom};
use fogline_world::{LogItem, LogReader, WorldState};

use super::{FollowedWorld, Surroundings};
use crate::snapshots::Snapshots;

/// The wait before a log is read again. It grows eightfold each time that the log is found damaged or does not fit.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A followed world keeps its memory until less than one part in this many of the budget is left. So does any world of
/// a game that holds less than that part.
const RESERVED_PARTS: usize = 32;
/// How long a reader that has not caught up waits for its next item.
const OPENING_LIMIT: Duration = Duration::from_secs(20);
/// A larger record is applied on a thread of its own.
const SMALL_RECORD_BYTES: usize = 16 << 10;
/// What following any world takes. A world's holding also changes in steps of this size.
const SLAB_BYTES: usize = 128 << 10;

/// Why a log could be read no further.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("the gateway has no memory for the world: {0}")]
    NoMemory(#[from] NoRoom),
}

/// The task that follows a world's log. It holds the world only while it applies a record, so that can be dropped.
pub(super) struct Reader {
    pub(super) world: Weak<FollowedWorld>,
    pub(super) surroundings: Arc<Surroundings>,
    pub(super) id: Name,
    pub(super) game: String,
}

impl Reader {
    /// Reads the log from its start whenever it can be read no further, until the world has been deleted.
    pub(super) async fn run(self) {
        let mut next_pause = FIRST_PAUSE;
        loop {
            let Err(error) = self.read().await;
            let Some(world) = self.world.upgrade() else { return };
            let had_caught_up = world.check_ready().is_ok();
            if had_caught_up {
                next_pause = FIRST_PAUSE;
            }
            let pause = match &error {
                ReadError::Log(LogError::Gone) => return world.mark_deleted(),
                ReadError::Log(LogError::Rewound) => {
                    world.rewinds.fetch_add(1, Relaxed);
                    self.surroundings.rewinds.fetch_add(1, Relaxed);
                    Duration::ZERO
                }
                // The reader may only have fallen behind the log's trimming.
                ReadError::Log(LogError::Broken(_)) if had_caught_up => Duration::ZERO,
                ReadError::Log(LogError::Broken(_)) | ReadError::NoMemory(_) => {
                    let longer = LONGEST_PAUSE.min(8 * next_pause);
                    std::mem::replace(&mut next_pause, longer)
                }
                ReadError::Log(_) => FIRST_PAUSE,
            };
            let readiness = (!pause.is_zero()).then(|| Err(WorldError::Unavailable(error.to_string())));
            if world.readiness.send_replace(readiness.clone()) != readiness || readiness.is_none() {
                tracing::warn!(world = %self.id, game = self.game, fault = %error, "a world's log must be read again");
            }
            *world.world_state.write().await = None;
            drop(world);
            tokio::time::sleep(pause).await;
        }
    }

    async fn read(&self) -> Result<Infallible, ReadError> {
        let Surroundings { logs, memory, heartbeats, openings, .. } = &*self.surroundings;
        let mut follower = logs.follow(&self.id).await?;
        // A log that is still empty is small once it has its first snapshot, and may never get one.
        let mut opening = Some(if follower.end > 0 { Some(openings.wait(&self.game).await) } else { None });
        let mut holding = memory.open(&self.game);
        let mut reader = LogReader::default();
        loop {
            let next = follower.next_item(&mut reader);
            // A log that has no snapshot yet must not keep its game's turn.
            let item = match opening {
                Some(_) => tokio::time::timeout(OPENING_LIMIT, next)
                    .await
                    .unwrap_or_else(|_| Err(Malformed::new("the world's log has no whole snapshot").into())),
                None => next.await,
            }?;
            let world = self.world.upgrade().ok_or(LogError::Gone)?;
            let held_bytes = self.take(&world, item).await?;
            self.hold(&mut holding, held_bytes, opening.is_none())?;
            if follower.has_caught_up() && opening.take().is_some() {
                heartbeats.replay(&self.id, &mut world.controller.lock());
                world.readiness.send_replace(Some(Ok(())));
            }
            drop(world);
            tokio::task::yield_now().await;
        }
    }

    /// Applies an item. Returns the memory of the world's state afterwards.
    async fn take(&self, world: &Arc<FollowedWorld>, item: LogItem) -> Result<usize, LogError> {
        let (decoded, bytes) = match item {
            LogItem::DecodedRecord(decoded, bytes) => (decoded, bytes),
            LogItem::Start(world_state) => {
                world.serial.send_replace(world_state.last_serial());
                *world.snapshots.lock() = Snapshots::default();
                return Ok(world.world_state.write().await.insert(*world_state).held_bytes());
            }
        };
        let is_large = bytes > SMALL_RECORD_BYTES || decoded.has_more.is_some();
        let is_slow = |world_state: &WorldState| is_large || world_state.is_slow_to_apply(&decoded);
        let is_slow = world.world_state.read().await.as_ref().is_some_and(is_slow);
        let followed = world.clone();
        let apply = move |world_state: &mut Option<WorldState>| {
            world_state.as_mut().map_or(0, |world_state| {
                followed.apply(world_state, &decoded, bytes);
                world_state.held_bytes()
            })
        };
        if !is_slow {
            return Ok(apply(&mut *world.world_state.write().await));
        }
        let (world, runtime) = (world.clone(), tokio::runtime::Handle::current());
        let job = move || {
            let _entered = runtime.enter();
            apply(&mut world.world_state.blocking_write())
        };
        self.surroundings
            .applying
            .run(&self.game, job)
            .await
            .map_err(|error| LogError::Failed(error.to_string()))
    }

    /// A world that is being followed may pass its game's share, which may be full of passing work.
    fn hold(&self, holding: &mut Holding, bytes: usize, is_followed: bool) -> Result<(), NoRoom> {
        let memory = &self.surroundings.memory;
        let bytes = (bytes + SLAB_BYTES) / SLAB_BYTES * SLAB_BYTES;
        holding.stretch(bytes).or_else(|error| {
            holding.force(bytes);
            let reserved = memory.capacity() / RESERVED_PARTS;
            let fits =
                memory.held() + reserved <= memory.capacity() || memory.held_by(&self.game) <= reserved;
            if is_followed && fits { Ok(()) } else { Err(error) }
        })
    }
}
