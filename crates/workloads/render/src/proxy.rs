//! A worker's end of a thin client's lease.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{AssetStore, Hosted, LINGER, Port, Step, Stopwatch, Work};
use fogline_protocol::{
    Epoch, GroupKind, Malformed, Tick,
    lease::{Empty, Ticket, note::Body},
    limits::LEASE_EXPIRY,
    render::{Standing, Wish, note::Body as Word},
};
use glam::Vec3;

use crate::{
    Scenery, Studio, Thing, Wardrobe,
    mesh::bounds,
    source::{Group, World},
};

const MAX_PASSES: usize = 8;
const MAX_PAINTS: usize = 256;
const MAX_BROUGHT_MESHES: usize = 4_096;
const MAX_HZ: u32 = 120;
/// An avatar whose client has been silent for this long stops walking.
const SILENCE: Duration = Duration::from_millis(500);
/// After this long, the focus is chosen without the groups that have not shown up.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct Viewing {
    groups: Vec<Group>,
    world: Option<World>,
    wardrobe: Wardrobe,
    /// Chosen once, so that the standing does not keep changing.
    focus: Vec<f32>,
    began: Instant,
    last_frame: Instant,
    objects: usize,
}

#[derive(Debug)]
pub struct Proxy {
    studio: Studio,
    viewing: Option<Viewing>,
    /// From what it views, each with its way's lease.
    inbox: Vec<(Instant, u32, Bytes)>,
    period: Duration,
    next_frame: Instant,
    frames: u64,
    cost: Duration,
    /// When its work was last asked for, and the frames since, in all and late.
    counted: (Instant, u32, u32),
    heard: Instant,
    ended: Option<Instant>,
    failure: Option<String>,
}

/// The middle and the radius of what can move, leaving out strays, or else of everything.
fn focus(things: &[Thing<'_>]) -> Vec<f32> {
    let loose: Vec<Vec3> =
        things.iter().filter(|thing| !thing.look.is_fixed).map(|thing| thing.motion.pose.position).collect();
    let parts = things.iter().flat_map(|Thing { look, motion, .. }| {
        look.parts.iter().map(|part| motion.pose.position + motion.pose.rotation * (part.centre * look.scale))
    });
    let mut points = if loose.is_empty() { parts.collect() } else { loose };
    for axis in 0..3 {
        points.sort_by(|a, b| a[axis].total_cmp(&b[axis]));
        points = points[points.len() / 50..points.len() - points.len() / 50].into();
    }
    let [least, most] = bounds(points);
    if things.is_empty() {
        Vec::new()
    } else {
        least.midpoint(most).extend(least.distance(most) / 2.0).to_array().into()
    }
}

impl Viewing {
    fn new(Wish { passes, world, paints, meshes, .. }: &Wish, now: Instant) -> Result<Self, Malformed> {
        let counts = [
            ("passes", passes.len(), MAX_PASSES),
            ("paints", paints.len(), MAX_PAINTS),
            ("meshes", meshes.len(), MAX_BROUGHT_MESHES),
        ];
        if let Some((what, count, limit)) = counts.into_iter().find(|(_, count, limit)| count > limit) {
            return Err(Malformed(format!("there are {count} {what}, and the limit is {limit}")));
        } else if passes.is_empty() && world.is_empty() {
            return Err(Malformed::new("give a group's pass or a world's id"));
        }
        Ok(Self {
            groups: passes.iter().map(|pass| Group::new(pass.trim(), now)).collect::<Result<_, _>>()?,
            world: (!world.is_empty()).then(|| World::new(world.trim())).transpose()?,
            wardrobe: Wardrobe::new(paints),
            focus: Vec::new(),
            began: now,
            last_frame: now,
            objects: 0,
        })
    }

    fn frame(
        &mut self,
        now: Instant,
        studio: &mut Studio,
        store: &dyn AssetStore<Scenery>,
        emit: &mut impl FnMut(Port, Bytes),
    ) -> Result<(), Malformed> {
        let time = (now, now.saturating_duration_since(std::mem::replace(&mut self.last_frame, now)));
        let mut send = |way: &Ticket, packet| emit(Port::Viewed(way.clone()), packet);
        self.groups.iter_mut().for_each(|group| group.frame(time, (&mut self.wardrobe, store), &mut send));
        self.world
            .iter_mut()
            .try_for_each(|world| world.frame(time, (&mut self.wardrobe, store), &mut send))?;
        self.wardrobe.check()?;

        let mut things = Vec::with_capacity(self.objects);
        for (source, group) in (1..).zip(&self.groups) {
            things.extend(group.objects().map(|(id, look, motion)| Thing {
                key: (source, id.to_bits()),
                look,
                motion,
            }));
        }
        if let Some(world) = &self.world {
            let key = |id| if Some(id) == world.avatar() { Thing::AVATAR } else { (0, id.to_bits()) };
            things.extend(world.objects().map(|(id, look, motion)| Thing { key: key(id), look, motion }));
        }
        let is_live =
            self.groups.iter().all(|group| group.is_live(now)) && self.world.iter().all(World::is_live);
        let has_waited = now >= self.began + PATIENCE && self.groups.iter().any(|group| group.is_live(now));
        if self.focus.is_empty() && (is_live || has_waited) {
            self.focus = focus(&things);
        }
        self.objects = things.len();
        let sites =
            self.groups.iter().flat_map(Group::sites).map(|site| fogline_protocol::one_line(site)).collect();
        let standing = Standing { is_live, focus: self.focus.clone(), sites, ..Standing::default() };
        studio.frame(now, &things, standing, |packet| emit(Port::Owner, packet));
        Ok(())
    }
}

impl Proxy {
    fn read(&mut self, now: Instant, store: &dyn AssetStore<Scenery>) -> Result<(), Malformed> {
        while let Some(note) = self.studio.channel.next_note()? {
            let Body::Render(bytes) = note else {
                return Err(Malformed::new("the client sent a message out of turn"));
            };
            match (crate::word(bytes)?, &self.viewing) {
                (Some(Word::Wish(wish)), None) => {
                    self.viewing = Some(Viewing::new(&wish, now)?);
                    self.studio.grant(&wish);
                }
                (Some(_), _) => return Err(Malformed::new("the client sent a message out of turn")),
                (None, _) => {}
            }
        }
        for (at, lease, packet) in self.inbox.drain(..) {
            let Some(Viewing { groups, world, .. }) = &mut self.viewing else { continue };
            match world.as_mut().filter(|world| world.holds(lease)) {
                Some(world) => world.receive(at, packet, store)?,
                None => groups
                    .iter_mut()
                    .filter(|group| group.holds(lease))
                    .for_each(|group| group.receive(at, lease, packet.clone())),
            }
        }
        Ok(())
    }

    fn work(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<Scenery>,
        stopwatch: Stopwatch<'_>,
        emit: &mut impl FnMut(Port, Bytes),
    ) -> Result<(), Malformed> {
        let began = stopwatch();
        self.read(now, store)?;
        let Some(viewing) = &mut self.viewing else { return Ok(()) };
        viewing
            .world
            .iter_mut()
            .for_each(|world| world.steer(&self.studio.inputs.1, now < self.heard + SILENCE));
        viewing.frame(now, &mut self.studio, store, emit)?;
        self.frames += 1;
        self.cost = (7 * self.cost + stopwatch().saturating_sub(began)) / 8;
        self.counted.1 += 1;
        self.counted.2 += u32::from(now > self.next_frame + self.period);
        Ok(())
    }

    fn tell(&mut self, note: Body) {
        if self.ended.is_none() {
            self.studio.channel.send(note);
        }
    }

    fn end(&mut self, now: Instant, reason: String) {
        self.tell(Body::Failed(reason));
        self.ended.get_or_insert(now);
        self.viewing = None;
    }
}

impl Hosted for Proxy {
    type Asset = Scenery;
    const KIND: GroupKind = GroupKind::Render;

    fn new(epoch: Epoch, tick_hz: u32, now: Instant) -> Self {
        let (studio, period) = (Studio::new(epoch, now), Duration::from_secs(1) / tick_hz.clamp(1, MAX_HZ));
        let (viewing, inbox, frames, cost, ended, failure) = Default::default();
        Self {
            studio,
            viewing,
            inbox,
            period,
            next_frame: now,
            frames,
            cost,
            counted: (now, 0, 0),
            heard: now,
            ended,
            failure,
        }
    }

    fn receive(&mut self, now: Instant, from: &Port, packet: Bytes) {
        match from {
            _ if self.ended.is_some() && (*from != Port::Owner || self.studio.channel.is_within_note()) => {}
            Port::Owner if self.studio.receive(now, packet.clone()) => self.heard = now,
            Port::Viewed(way) => self.inbox.push((now, way.lease, packet)),
            // It is no failure of the lease's that a world is full or gone.
            Port::Barred => self.end(now, String::from_utf8_lossy(&packet).into()),
            _ => {}
        }
    }

    fn turn(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<Scenery>,
        stopwatch: Stopwatch<'_>,
        mut emit: impl FnMut(Port, Bytes),
    ) -> Instant {
        if now >= self.next_frame {
            if self.ended.is_none()
                && let Err(error) = self.work(now, store, stopwatch, &mut emit)
            {
                self.fail(now, error.0);
            }
            self.next_frame = (self.next_frame + self.period).max(now + self.period / 2);
        }
        self.studio.flush(now, |packet| emit(Port::Owner, packet));
        self.next_frame
    }

    fn drain(&mut self) {
        self.tell(Body::Draining(Empty {}));
    }

    fn retire(&mut self) {
        self.tell(Body::Retiring(Empty {}));
    }

    fn fail(&mut self, now: Instant, reason: String) {
        self.failure.get_or_insert(reason.clone());
        self.end(now, reason);
    }

    fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    fn is_over(&self, now: Instant) -> bool {
        let is_done = self.ended.is_some_and(|at| self.studio.channel.is_flushed() || now >= at + LINGER);
        is_done || now >= self.heard + LEASE_EXPIRY
    }

    fn last_step(&self) -> Option<Step<'_>> {
        let (epoch, tick) = (self.studio.channel.epoch(), Tick(self.frames));
        self.viewing.as_ref().map(|_| Step {
            epoch,
            tick,
            committed: Some(Tick(0)),
            cost: self.cost,
            table: None,
        })
    }

    fn take_work(&mut self, now: Instant) -> Work {
        let (then, frames, late) = std::mem::replace(&mut self.counted, (now, 0, 0));
        Work {
            awake: self.viewing.as_ref().map_or(0, |viewing| viewing.objects),
            ticks_per_second: frames as f32 / now.saturating_duration_since(then).as_secs_f32().max(1e-3),
            late_ratio: late as f32 / frames.max(1) as f32,
        }
    }
}
