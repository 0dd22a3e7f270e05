//! An owner's objects as they are on screen.

use fogline_protocol::{Motion, ObjectId, Tick};
use fogline_replication::{InterpolatedState, Timeline};
use fogline_simulation::Description;

use crate::Viewer;

/// Reads an owner's viewer. Only the poses that are being read are worked out in each frame, so it needs the timeline
/// for any other.
#[derive(Debug, Clone, Copy)]
pub struct Screen<'a> {
    time: f64,
    interpolated: &'a InterpolatedState,
    timeline: &'a Timeline,
}

impl<'a> Screen<'a> {
    pub(crate) fn new<D: Description>(viewer: &'a Viewer<D>, timeline: &'a Timeline) -> Self {
        Self { time: viewer.time(), interpolated: &viewer.interpolated, timeline }
    }

    /// The simulated time on screen, in ticks.
    pub fn time(self) -> f64 {
        self.time
    }

    /// The tick whose step is on screen, in part or whole.
    pub fn tick(self) -> Tick {
        Tick(self.time.ceil() as u64)
    }

    pub fn motion(self, id: ObjectId) -> Option<Motion> {
        self.interpolated.read(id, self.timeline)
    }

    pub fn motions(self) -> impl Iterator<Item = (ObjectId, Motion)> + use<'a> {
        self.interpolated.ids().filter_map(move |id| Some((id, self.motion(id)?)))
    }

    /// Whether each object is awake. Asking does not make its pose count as read.
    pub fn awake_flags(self) -> impl Iterator<Item = bool> + use<'a> {
        let shown =
            self.interpolated.iter().filter_map(move |(id, _)| self.interpolated.peek(id, self.timeline));
        shown.map(|motion| !motion.is_at_rest())
    }

    pub fn len(self) -> usize {
        self.interpolated.len()
    }

    pub fn is_empty(self) -> bool {
        self.interpolated.is_empty()
    }
}
