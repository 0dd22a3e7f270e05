//! What a group is made of, and how it is stepped.
//!
//! Internal, though `fogline-sdk` re-exports the types that a game names. Offloading knows a kind of group only
//! through [`Description`] and [`Simulation`]. The crates `fogline-physics` and `fogline-crowd` implement them.

mod geometry;
pub mod refused;
mod slots;
mod step_thread_pool;

use std::{collections::HashMap, fmt::Debug, time::Duration};

use bytes::Bytes;
use fogline_protocol::{AssetHash, CommandPrediction, GroupKind, Malformed, Motion, ObjectId, Pose};
pub use geometry::{
    AsTriangleMesh, Grid, GridError, LevelError, MAX_CELLS, MAX_SIDE_CELLS, TriangleMesh, check_cells,
};
pub use refused::Refused;
pub use slots::Slots;
pub use step_thread_pool::StepThreadPool;

/// Something large that is uploaded once and then named by its hash. A clone is cheap.
pub trait Asset: Clone + Debug + Send + Sync + 'static {
    /// Decoding can take seconds, so keep it off the threads that step simulations.
    fn decode(bytes: Bytes) -> Result<Self, Malformed>;
    fn bytes(&self) -> &Bytes;
    fn hash(&self) -> AssetHash;
    /// Decodes, and before each stage tells `reserve` the most memory that the stage will take.
    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        reserve(2 * bytes.len())?;
        Self::decode(bytes)
    }
    /// The memory that the asset takes as it is built. It must be quick to work out.
    fn weight_bytes(&self) -> usize {
        self.bytes().len()
    }
    /// Whether anything but this value holds the asset, so that dropping it would free no memory.
    fn is_shared(&self) -> bool {
        false
    }
}

/// Asks for leave to take this many bytes in all, in place of what it was last asked for.
pub type Reserve<'a> = &'a mut dyn FnMut(usize) -> Result<(), Malformed>;

/// The assets that a command or checkpoint names.
pub type Assets<A> = HashMap<AssetHash, A>;

/// How a command changes which objects exist.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MembershipChange {
    Added(ObjectId, Motion),
    /// The id belongs to the ghost of an object in another part of the group. A ghost is never shown.
    GhostAdded(ObjectId),
    Removed(ObjectId),
}

/// What a command did to one object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    /// The object's velocity or its future motion has changed.
    Touched(ObjectId),
    /// The same, and its [`Appearance`] may have changed too.
    Changed(ObjectId),
    /// The object is new or has been put elsewhere, so a viewer must not blend.
    Jumped(ObjectId),
    Removed(ObjectId),
}

/// What an owner knows when it predicts the effects of a frame's commands.
pub struct PredictionContext<'a, D> {
    /// The group as it is on screen.
    pub shown: &'a D,
    /// An object's motion on screen, including earlier predictions.
    pub motion: &'a dyn Fn(ObjectId) -> Option<Motion>,
    /// Whether an object has an unconfirmed command whose effect could not be predicted.
    pub is_awaited: &'a dyn Fn(ObjectId) -> bool,
    /// Whether an object is drawn ahead of its authority, because of an earlier prediction.
    pub is_ahead: &'a dyn Fn(ObjectId) -> bool,
    /// The simulated seconds until a command is confirmed.
    pub lag: f32,
    /// How many seconds of a command's effect a prediction may show.
    pub horizon: f32,
}

impl<D> Debug for PredictionContext<'_, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PredictionContext").field("lag", &self.lag).finish_non_exhaustive()
    }
}

/// A box in which a command has woken whatever slept.
#[derive(Debug, Clone, Copy)]
pub struct Disturbance {
    pub corners: [glam::Vec3; 2],
    /// How many objects had been spawned before the command. Later ones were not there to wake.
    pub spawned: u64,
}

/// The owner's clock when it issues a move. All fields are in seconds at the group's time scale.
#[derive(Debug, Clone, Copy)]
pub struct OwnerClock {
    /// The total duration of the game's frames.
    pub now: f64,
    pub last_frame: f32,
    /// How much longer than this command the next one may take to reach the authority.
    pub jitter: f32,
}

/// What an object looks like, for a render proxy or a watcher's queries.
#[derive(Debug)]
pub struct Appearance<A> {
    /// The encoded physics command that would spawn a body of its shape.
    pub spawn: Bytes,
    /// The levels that the command names.
    pub assets: Vec<A>,
}

/// The beginning or the end of something that lasts, such as a touch.
#[derive(Debug, Clone)]
pub struct Transition<E> {
    pub is_beginning: bool,
    pub beginning: E,
    pub end: E,
}

/// Everything about a group that its commands decide. With the motions on screen, it is all that an
/// owner needs to carry on alone.
pub trait Description: Clone + Debug + Default + Send + 'static {
    const KIND: GroupKind;
    /// The latest revision of this kind's commands that this build knows. 0 is that of release 0.1.
    const REVISION: u32 = 0;
    type Command: Clone + Debug + Send;
    type Event: Clone + Debug + Send;
    type Asset: Asset;

    /// Refuses a command that is malformed or does not fit the group as it is.
    fn check(&self, command: &Self::Command) -> Result<(), Refused>;
    /// Records a command that has passed [`Self::check`].
    fn record(&mut self, command: &Self::Command) -> Option<MembershipChange>;
    /// Checks a command and records it.
    fn check_and_record(&mut self, command: &Self::Command) -> Result<(), Refused> {
        self.check(command)?;
        self.record(command);
        Ok(())
    }
    fn objects(&self) -> impl Iterator<Item = ObjectId>;
    fn assets(&self) -> Vec<Self::Asset>;
    /// The revision that a worker must know to run the group. It never falls.
    fn revision(&self) -> u32 {
        0
    }

    /// A key that is equal for two authorities' reports of the same event.
    fn event_key(event: &Self::Event) -> (u64, u64);
    /// The command that records an event's lasting effect, if it has one. It must be harmless to repeat.
    fn echo(event: &Self::Event) -> Option<Self::Command>;
    /// What an event begins or ends, if that lasts. A new authority must report all that is under way as beginning.
    fn transition(_: &Self::Event) -> Option<Transition<Self::Event>> {
        None
    }

    /// The objects that a command may put anywhere.
    fn placed_objects(_: &Self::Command) -> Vec<ObjectId> {
        Vec::new()
    }
    /// Whether a group like this could have such an event. Events that come from a peer are checked with it.
    fn is_plausible_event(&self, _: &Self::Event) -> bool {
        true
    }

    /// What an event costs a game to read, as a number of plain events.
    fn event_cost(_: &Self::Event) -> usize {
        1
    }
    /// The acceleration of an object that falls.
    fn gravity(&self) -> glam::Vec3 {
        glam::Vec3::ZERO
    }

    /// How far an object's surface is from its origin.
    fn reach_of(&self, _: ObjectId) -> f32 {
        1.0
    }
    /// What an object looks like, for a render proxy.
    fn appearance(&self, _: ObjectId) -> Option<Appearance<Self::Asset>> {
        None
    }
    /// The one object whose motion a prediction of this command would change.
    fn predicted_object(_: &Self::Command) -> Option<ObjectId> {
        None
    }
    /// Predicts what a frame's commands, which have just been recorded, will do to the objects on screen. Each
    /// prediction comes with the index of the last command that it includes.
    fn predict(
        &self,
        _: &[&Self::Command],
        _: &PredictionContext<'_, Self>,
    ) -> Vec<(usize, CommandPrediction)> {
        Vec::new()
    }
    /// The shifts that move objects with doubtful poses to possible places, within a limit on exact queries.
    fn constrain(
        &self,
        _doubtful: &[ObjectId],
        _motion: &dyn Fn(ObjectId) -> Option<Motion>,
        _max_queries: usize,
    ) -> Vec<(ObjectId, glam::Vec3)> {
        Vec::new()
    }
    /// The objects that have something fixed in the straight way from where they were `before` to where they are `now`.
    fn tunnelled(
        &self,
        _before: &dyn Fn(ObjectId) -> Option<Motion>,
        _now: &dyn Fn(ObjectId) -> Option<Motion>,
    ) -> Vec<ObjectId> {
        Vec::new()
    }
    /// Where a command that is about to be recorded wakes objects that it does not name.
    fn disturbs(&self, _: &Self::Command, _: &dyn Fn(ObjectId) -> Option<Motion>) -> Vec<Disturbance> {
        Vec::new()
    }
    /// The objects that are shown at rest, but that these disturbances or their moving neighbours may have woken.
    fn may_have_woken(&self, _: &[Disturbance], _: &dyn Fn(ObjectId) -> Motion) -> Vec<ObjectId> {
        Vec::new()
    }

    /// The assets that a command names.
    fn command_assets(command: &Self::Command) -> Vec<Self::Asset>;
    fn encode_command(command: &Self::Command) -> Bytes;
    fn decode_command(bytes: Bytes, assets: &Assets<Self::Asset>) -> Result<Self::Command, Malformed>;
    fn encode_event(event: &Self::Event) -> Bytes;
    /// `None` is an event of a kind that this build does not know.
    fn decode_event(bytes: Bytes) -> Result<Option<Self::Event>, Malformed>;
}

/// Which parts of a split group a command is for.
#[derive(Debug)]
pub enum CommandTarget<C> {
    /// The command makes an object. The other part is given the enclosed command, which makes the object's ghost.
    Adds(C),
    /// The command is for the part that has this object.
    Object(ObjectId),
    /// The command removes an object, and its ghost with it.
    Removes,
    /// The command is for the part that may move to a worker.
    Movable,
    Everywhere,
}

/// A group that can be split into parts. Each object is in one part, and is a kinematic ghost in the others.
pub trait Splittable: Description {
    /// Whether the group's objects mostly go straight on, so that a ghost that overshoots does no harm.
    const IS_STEADY: bool;

    /// Which parts a command is for. `parts` are the part that stays in the game, and the part that may move.
    fn command_target(command: &Self::Command, parts: [&Self; 2]) -> CommandTarget<Self::Command>;
    fn is_ghost(&self, id: ObjectId) -> bool;
    /// The command that moves ghosts to these poses. If `within` is zero, they jump there and hit nothing on the way.
    fn move_ghosts(poses: Vec<(ObjectId, Pose)>, within: Duration) -> Self::Command;
}

pub type CommandOf<S> = <<S as Simulation>::Description as Description>::Command;
pub type EventOf<S> = <<S as Simulation>::Description as Description>::Event;
pub type AssetOf<S> = <<S as Simulation>::Description as Description>::Asset;

/// Steps a group at a fixed rate.
pub trait Simulation: Debug + Send + Sized + 'static {
    type Description: Description;
    /// Whether the game steps the simulation, in its own time. The motions that it reports are then drawn as they are.
    const EXTERNAL: bool = false;
    /// Whether a [`StepThreadPool`] takes its steps sooner than one thread does.
    const IS_PARALLEL: bool = false;

    /// Starts from what an owner holds.
    fn resume(description: Self::Description, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self;
    /// Starts from what [`Self::checkpoint`] wrote, in this release or an earlier one.
    fn load(checkpoint: Bytes, assets: &Assets<AssetOf<Self>>, tick_hz: u32) -> Result<Self, Malformed>;
    /// The group's whole state. Returns `None` while the state is unsettled, so ask again later.
    fn checkpoint(&self) -> Option<Bytes>;

    fn description(&self) -> &Self::Description;
    /// `None` for an object that does not exist, or has no pose.
    fn motion(&self, id: ObjectId) -> Option<Motion>;

    /// Carries out a command that has passed [`Description::check`].
    fn apply(&mut self, command: &CommandOf<Self>, effect: &mut dyn FnMut(Effect));
    /// Repeats what a command did to the motion of each object that `lacks` it. The description that
    /// this simulation resumed from has the command already.
    fn redo(&mut self, command: &CommandOf<Self>, lacks: &dyn Fn(ObjectId) -> bool);
    /// The memory that the simulation holds, apart from its assets. It must be quick to work out.
    fn held_bytes(&self) -> usize {
        0
    }
    /// Works out what the next step will need, which [`Self::held_bytes`] then includes. It refuses a step that would be
    /// too much work. A worker calls it before each step, since the step itself cannot be stopped.
    fn forecast(&mut self) -> Result<(), Malformed> {
        Ok(())
    }
    /// Whether no step would change anything before the next command, given that those of the last half second have not.
    fn is_asleep(&self) -> bool {
        false
    }
    /// Lets steps go by without taking them, while the simulation is asleep.
    fn skip(&mut self, _steps: u64) {}
    /// Takes one step, and reports each object that has moved or come to rest.
    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<EventOf<Self>>);
}
