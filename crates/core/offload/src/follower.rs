//! What every viewer but the owner does: it keeps a little behind one stream, switches to a later epoch's as soon as
//! that can be shown, and keeps the objects on screen the same as the stream's.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use fogline_protocol::{Epoch, ObjectId, Pose, Tick};
use fogline_replication::{CommandStamp, InterpolatedState, Timeline};

use crate::{
    Members, Membership,
    playout_clock::{Playout, PlayoutClock, StreamProgress},
};

/// If two accounts of an object's position differ by more metres than this, it jumps and is not blended.
pub const MAX_BLEND_M: f32 = 3.0;
/// An alias that no stream uses.
const NO_ALIAS: ObjectId = ObjectId::from_bits(u64::MAX);

/// What a [`Follower`] has received from the authority of one epoch.
pub trait FollowedStream {
    /// What the stream tells of each object, besides its motion.
    type Object: Clone + std::fmt::Debug;

    /// How far the stream has got. `None` while it must not set the pace, as when it is still catching up.
    fn progress(&self, now: Instant) -> Option<StreamProgress>;

    /// The stream's samples and objects. `None` until samples can be read.
    fn contents(&mut self) -> Option<(&mut Timeline, &mut Membership<Self::Object>)>;
}

/// A change to the objects on screen.
#[derive(Debug)]
pub enum ScreenChange<'a, T> {
    Entered(ObjectId, &'a T, Pose),
    Left(ObjectId),
}

/// Follows the streams of one group or one player. In each frame its caller, which holds the time and the motions on
/// screen, calls [`advance`](Self::advance), [`switch_to_latest`](Self::switch_to_latest) and
/// [`update_objects`](Self::update_objects).
#[derive(Debug)]
pub struct Follower<S: FollowedStream> {
    pub streams: BTreeMap<Epoch, S>,
    following: Option<Epoch>,
    /// Made once a stream has given its tick rate.
    clock: Option<PlayoutClock>,
    on_screen: Members<S::Object>,
    /// Whether the objects on screen may differ from the followed stream's.
    is_stale: bool,
}

impl<S: FollowedStream> Default for Follower<S> {
    fn default() -> Self {
        Self {
            streams: BTreeMap::new(),
            following: None,
            clock: None,
            on_screen: Members::new(),
            is_stale: false,
        }
    }
}

fn tick_at(time: f64) -> Tick {
    Tick(time.ceil() as u64)
}

impl<S: FollowedStream> Follower<S> {
    /// The epoch whose stream is on screen.
    pub fn following(&self) -> Option<Epoch> {
        self.following
    }

    pub fn followed(&self) -> Option<&S> {
        self.streams.get(&self.following?)
    }

    pub fn followed_mut(&mut self) -> Option<&mut S> {
        self.streams.get_mut(&self.following?)
    }

    pub fn on_screen(&self) -> &Members<S::Object> {
        &self.on_screen
    }

    /// Drops every stream. The screen stays as it is until another can be shown.
    pub fn restart(&mut self) {
        self.streams.clear();
        self.following = None;
    }

    /// The time to show a frame after `time`, in ticks. The latest stream that can set the pace does so. The time leaps
    /// only if it is more than `max_distance` from where it should be.
    pub fn advance(&mut self, now: Instant, elapsed: Duration, time: f64, max_distance: Duration) -> Playout {
        let Some(progress) = self.streams.values().rev().find_map(|stream| stream.progress(now)) else {
            return Playout::Smooth(time);
        };
        let clock = self.clock.get_or_insert_with(|| PlayoutClock::new(progress.tick_hz));
        let playout = clock.follow(time, elapsed, progress, max_distance);
        self.is_stale |= matches!(playout, Playout::Leap(_));
        playout
    }

    /// Switches to the latest stream that has every object at `time`, and that `may_show` accepts. Returns the earlier
    /// streams, which are dropped, if it did switch.
    pub fn switch_to_latest(
        &mut self,
        time: f64,
        interpolated: &mut InterpolatedState,
        may_show: impl Fn(&S, CommandStamp) -> bool,
    ) -> Option<BTreeMap<Epoch, S>> {
        let is_ready = |stream: &mut S| {
            let (timeline, membership) = stream.contents()?;
            membership.advance_to(tick_at(time));
            let stamp = timeline.covers(tick_at(time)).filter(|_| membership.members().is_some())?;
            may_show(stream, stamp).then_some(())
        };
        let mut later = self.streams.iter_mut().rev().take_while(|(epoch, _)| Some(**epoch) > self.following);
        let epoch = later.find_map(|(epoch, stream)| is_ready(stream).map(|()| *epoch))?;
        let kept = self.streams.split_off(&epoch);
        let earlier = std::mem::replace(&mut self.streams, kept);
        self.following = Some(epoch);
        self.is_stale = true;
        self.adopt_aliases(time, interpolated);
        Some(earlier)
    }

    /// Gives the objects on screen their aliases in the stream that is now followed. One that is too far from its place
    /// in that stream loses its motion, and is drawn afresh.
    fn adopt_aliases(&mut self, time: f64, interpolated: &mut InterpolatedState) {
        let followed = self.following.and_then(|epoch| self.streams.get_mut(&epoch));
        let Some((timeline, membership)) = followed.and_then(S::contents) else { return };
        let Some(members) = membership.members() else { return };
        let mut new_aliases = HashMap::new();
        for (id, shown) in &mut self.on_screen {
            let Some(member) = members.get(id) else {
                // The object is about to leave, and its old alias may be another object's in this stream.
                shown.alias = NO_ALIAS;
                continue;
            };
            if let Some(drawn) = interpolated.get(shown.alias)
                && let Some((next, _)) = timeline.motion(member.alias, time)
                && drawn.pose.position.distance(next.pose.position) < MAX_BLEND_M
            {
                new_aliases.insert(shown.alias, member.alias);
            }
            shown.alias = member.alias;
        }
        interpolated.rename(|alias| new_aliases.get(&alias).copied());
    }

    /// Brings the objects on screen up to `time`. Returns how far the followed authority had got by then.
    pub fn update_objects(
        &mut self,
        time: f64,
        interpolated: &mut InterpolatedState,
        mut on_change: impl FnMut(ScreenChange<'_, S::Object>),
    ) -> Option<CommandStamp> {
        let (timeline, membership) = self.streams.get_mut(&self.following?)?.contents()?;
        let stamp = timeline.advance_to(tick_at(time));
        self.is_stale |= membership.advance_to(tick_at(time));
        let members = membership.members()?;
        if !std::mem::take(&mut self.is_stale) {
            return Some(stamp);
        }
        let gone = self
            .on_screen
            .extract_if(.., |id, shown| members.get(id).is_none_or(|member| member.alias != shown.alias));
        for (id, shown) in gone {
            interpolated.remove(shown.alias);
            on_change(ScreenChange::Left(id));
        }
        for (&id, member) in members {
            if interpolated.get(member.alias).is_some() {
                continue;
            }
            let Some((motion, _)) = timeline.motion(member.alias, time) else {
                self.is_stale = true;
                continue;
            };
            interpolated.insert(member.alias, motion);
            if self.on_screen.insert(id, member.clone()).is_none() {
                on_change(ScreenChange::Entered(id, &member.object, motion.pose));
            }
        }
        Some(stamp)
    }
}
