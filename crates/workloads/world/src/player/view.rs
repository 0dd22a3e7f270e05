//! What a player is shown: one stream at a time, a little behind its newest state.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_offload::{FollowedStream, Follower, Playout, ScreenChange};
use fogline_physics::{BodyKind, Ground};
use fogline_protocol::{Motion, ObjectId, physics::vector, world::logged_event};
use fogline_replication::InterpolatedState;

use super::{Event, Object, stream::PartitionStream};

/// A screen that is further than this from where it should be leaps there.
const MAX_DISTANCE: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct View {
    /// The time on screen, in ticks.
    pub(super) time: f64,
    /// The first of its streams may be on screen, and the last carries inputs and actions.
    pub(super) follower: Follower<PartitionStream>,
    interpolated: InterpolatedState,
    /// The fixed objects on screen.
    pub(super) ground: Ground,
    /// The serial number of the last event that was passed on.
    last_serial: u64,
}

impl View {
    /// The instance of the world that is on screen.
    pub(super) fn instance(&self) -> u32 {
        self.follower.followed().and_then(|stream| stream.welcome).map_or(0, |welcome| welcome.instance)
    }

    pub(super) fn object(&self, id: ObjectId) -> Option<&Object> {
        self.follower.on_screen().get(&id).map(|member| &member.object)
    }

    pub(super) fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.interpolated.get(self.follower.on_screen().get(&id)?.alias).copied()
    }

    pub(super) fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        let on_screen = self.follower.on_screen().iter();
        on_screen.filter_map(|(id, member)| Some((*id, *self.interpolated.get(member.alias)?)))
    }

    pub(super) fn frame(&mut self, now: Instant, elapsed: Duration, events: &mut VecDeque<Event>) {
        match self.follower.advance(now, elapsed, self.time, MAX_DISTANCE) {
            Playout::Smooth(time) => self.time = time,
            Playout::Leap(time) => {
                self.time = time;
                // Nothing on screen is worth blending from.
                self.interpolated = InterpolatedState::default();
            }
        }
        let earlier = self.follower.switch_to_latest(self.time, &mut self.interpolated, |_, _| true);
        // Events that have arrived on the earlier streams, but have not been shown, must not be missed.
        for stream in earlier.unwrap_or_default().values_mut() {
            emit_events(stream, u64::MAX, &mut self.last_serial, events);
        }
        self.follower.update_objects(self.time, &mut self.interpolated, |change| match change {
            ScreenChange::Entered(id, object, pose) => {
                if object.body.kind == BodyKind::Static {
                    self.ground.insert(id, pose, &object.body);
                }
                events.push_back(Event::Entered(id));
            }
            ScreenChange::Left(id) => {
                self.ground.remove(id);
                events.push_back(Event::Left(id));
            }
        });
        let Some(stream) = self.follower.followed_mut() else { return };
        emit_events(stream, self.time.ceil() as u64, &mut self.last_serial, events);
        if let Some((timeline, _)) = stream.contents() {
            self.interpolated.update(timeline, self.time);
        }
    }
}

/// Passes on a stream's events up to `tick`. Each goes only once, though two streams carry it around a switch.
fn emit_events(stream: &mut PartitionStream, tick: u64, last_serial: &mut u64, events: &mut VecDeque<Event>) {
    while let Some(unshown) = stream.unshown.pop_front_if(|unshown| unshown.tick <= tick) {
        let Some(event) = unshown.logged_event.filter(|event| event.serial > *last_serial) else { continue };
        *last_serial = event.serial;
        if let Some(logged_event::What::Shot(shot)) = event.what {
            let by = ObjectId::from_bits(event.id);
            let hit = shot.hit.map(ObjectId::from_bits);
            events.push_back(Event::Shot { by, from: vector(shot.from), to: vector(shot.to), hit });
        }
    }
}
