//! A worker's end of a thin client's lease.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{AssetStore, Endpoint, LeaseServer, Step, Stopwatch, WorkStats, Workload};
use fogline_protocol::{
    Epoch, GroupKind, Malformed, Tick,
    lease::{Ticket, note::Body},
    render::{StreamStatus, Wish, note::Body as RenderMessage},
};
use glam::Vec3;

use crate::{
    FrameStreamer, LevelMeshes, RenderableCache, SceneObject,
    mesh::bounds,
    source::{GroupSource, WorldSource},
};

const MAX_WATCH_TOKENS: usize = 8;
const MAX_PAINTS: usize = 256;
const MAX_RETAINED_MESHES: usize = 4_096;
const MAX_HZ: u32 = 120;
/// The memory of an object's description, its stream and its place in the draw list.
const OBJECT_BYTES: usize = 2_000;
/// An avatar whose client has been silent for this long stops walking.
const INPUT_TIMEOUT: Duration = Duration::from_millis(500);
/// After this long, the focus is chosen without the groups that have not shown up.
const FOCUS_TIMEOUT: Duration = Duration::from_secs(2);

/// The groups and the world that a client has asked to see.
#[derive(Debug)]
struct ViewedScene {
    groups: Vec<GroupSource>,
    world: Option<WorldSource>,
    renderable_cache: RenderableCache,
    /// The centre and radius of the scene. It is chosen once, so that the stream's status does not keep changing.
    focus: Vec<f32>,
    began: Instant,
    last_frame: Instant,
    objects: usize,
}

/// A render proxy: the workload that views groups or a world, and streams draw lists of them to a thin client.
#[derive(Debug)]
pub struct Proxy {
    streamer: FrameStreamer,
    scene: Option<ViewedScene>,
    /// The packets from what the proxy views, each with its time of arrival and the lease id of its route.
    inbox: Vec<(Instant, u32, Bytes)>,
    period: Duration,
    next_frame: Instant,
    frames: u64,
    cost: Duration,
    /// When the work was last counted.
    counted_at: Instant,
    /// The frames since the work was last counted, and how many of them were late.
    recent_frames: u32,
    late_frames: u32,
}

/// The centre and radius of the objects that can move, or of everything if none can. Outliers are left out.
fn focus(objects: &[SceneObject<'_>]) -> Vec<f32> {
    let loose: Vec<Vec3> = objects
        .iter()
        .filter(|object| !object.renderable.is_fixed)
        .map(|object| object.motion.pose.position)
        .collect();
    let submeshes = objects.iter().flat_map(|SceneObject { renderable, motion, .. }| {
        renderable
            .submeshes
            .iter()
            .map(|submesh| motion.pose.position + motion.pose.rotation * (submesh.centre * renderable.scale))
    });
    let mut points = if loose.is_empty() { submeshes.collect() } else { loose };
    for axis in 0..3 {
        points.sort_by(|a, b| a[axis].total_cmp(&b[axis]));
        points = points[points.len() / 50..points.len() - points.len() / 50].into();
    }
    let [least, most] = bounds(points);
    if objects.is_empty() {
        Vec::new()
    } else {
        least.midpoint(most).extend(least.distance(most) / 2.0).to_array().into()
    }
}

impl ViewedScene {
    fn new(Wish { passes, world, paints, meshes, .. }: &Wish, now: Instant) -> Result<Self, Malformed> {
        let counts = [
            ("passes", passes.len(), MAX_WATCH_TOKENS),
            ("paints", paints.len(), MAX_PAINTS),
            ("meshes", meshes.len(), MAX_RETAINED_MESHES),
        ];
        if let Some((what, count, limit)) = counts.into_iter().find(|(_, count, limit)| count > limit) {
            return Err(Malformed(format!("there are {count} {what}, and the limit is {limit}")));
        } else if passes.is_empty() && world.is_empty() {
            return Err(Malformed::new("give a group's pass or a world's id"));
        }
        Ok(Self {
            groups: passes.iter().map(|pass| GroupSource::new(pass.trim(), now)).collect::<Result<_, _>>()?,
            world: (!world.is_empty()).then(|| WorldSource::new(world.trim())).transpose()?,
            renderable_cache: RenderableCache::new(paints),
            focus: Vec::new(),
            began: now,
            last_frame: now,
            objects: 0,
        })
    }

    fn frame(
        &mut self,
        now: Instant,
        streamer: &mut FrameStreamer,
        store: &dyn AssetStore<LevelMeshes>,
        emit: &mut impl FnMut(Endpoint, Bytes),
    ) -> Result<(), Malformed> {
        let time = (now, now.saturating_duration_since(std::mem::replace(&mut self.last_frame, now)));
        let mut send = |route: &Ticket, packet| emit(Endpoint::Viewed(route.clone()), packet);
        for group in &mut self.groups {
            group.frame(time, (&mut self.renderable_cache, store), &mut send);
        }
        if let Some(world) = &mut self.world {
            world.frame(time, (&mut self.renderable_cache, store), &mut send)?;
        }
        self.renderable_cache.check()?;

        let mut objects = Vec::with_capacity(self.objects);
        for (source, group) in (1..).zip(&self.groups) {
            objects.extend(group.objects().map(|(id, renderable, motion)| SceneObject {
                key: (source, id.to_bits()),
                renderable,
                motion,
            }));
        }
        if let Some(world) = &self.world {
            let key = |id| if Some(id) == world.avatar() { SceneObject::AVATAR } else { (0, id.to_bits()) };
            objects.extend(world.objects().map(|(id, renderable, motion)| SceneObject {
                key: key(id),
                renderable,
                motion,
            }));
        }
        let is_live =
            self.groups.iter().all(|group| group.is_live(now)) && self.world.iter().all(WorldSource::is_live);
        let has_waited =
            now >= self.began + FOCUS_TIMEOUT && self.groups.iter().any(|group| group.is_live(now));
        if self.focus.is_empty() && (is_live || has_waited) {
            self.focus = focus(&objects);
        }
        self.objects = objects.len();
        let sites = self
            .groups
            .iter()
            .flat_map(GroupSource::sites)
            .map(|site| fogline_protocol::one_line(site))
            .collect();
        let is_silent = self.world.is_none() && !self.groups.iter().any(|group| group.is_heard(now));
        let status =
            StreamStatus { is_live, is_silent, focus: self.focus.clone(), sites, ..StreamStatus::default() };
        streamer.frame(now, &objects, status, |packet| emit(Endpoint::Owner, packet));
        Ok(())
    }
}

impl Proxy {
    fn read(&mut self, now: Instant, store: &dyn AssetStore<LevelMeshes>) -> Result<(), Malformed> {
        while let Some(body) = self.streamer.next_message(now, store)? {
            let Body::Render(bytes) = body else {
                return Err(Malformed::new("the client sent a message out of turn"));
            };
            match (crate::decode_message(bytes)?, &self.scene) {
                (Some(RenderMessage::Wish(wish)), None) => {
                    self.scene = Some(ViewedScene::new(&wish, now)?);
                    self.streamer.configure(&wish);
                }
                (Some(_), _) => return Err(Malformed::new("the client sent a message out of turn")),
                (None, _) => {}
            }
        }
        for (at, lease, packet) in self.inbox.drain(..) {
            let Some(ViewedScene { groups, world, .. }) = &mut self.scene else { continue };
            match world.as_mut().filter(|world| world.has_lease(lease)) {
                Some(world) => world.receive(at, packet, store)?,
                None => {
                    for group in groups.iter_mut().filter(|group| group.has_lease(lease)) {
                        group.receive(at, lease, packet.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn work(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<LevelMeshes>,
        stopwatch: Stopwatch<'_>,
        emit: &mut impl FnMut(Endpoint, Bytes),
    ) -> Result<(), Malformed> {
        let began = stopwatch();
        self.read(now, store)?;
        let Some(scene) = &mut self.scene else { return Ok(()) };
        if let Some(world) = &mut scene.world {
            world.steer(&self.streamer.inputs, now < self.streamer.lease.last_heard() + INPUT_TIMEOUT);
        }
        scene.frame(now, &mut self.streamer, store, emit)?;
        self.frames += 1;
        self.cost = (7 * self.cost + stopwatch().saturating_sub(began)) / 8;
        self.recent_frames += 1;
        self.late_frames += u32::from(now > self.next_frame + self.period);
        Ok(())
    }
}

impl Workload for Proxy {
    type Asset = LevelMeshes;
    const KIND: GroupKind = GroupKind::Render;

    fn new(epoch: Epoch, tick_hz: u32, now: Instant) -> Self {
        Self {
            streamer: FrameStreamer::new(epoch, now),
            scene: None,
            inbox: Vec::new(),
            period: Duration::from_secs(1) / tick_hz.clamp(1, MAX_HZ),
            next_frame: now,
            frames: 0,
            cost: Duration::ZERO,
            counted_at: now,
            recent_frames: 0,
            late_frames: 0,
        }
    }

    fn receive(&mut self, now: Instant, from: &Endpoint, packet: Bytes) {
        match from {
            Endpoint::Owner => self.streamer.receive(now, packet),
            Endpoint::Viewed(route) if !self.lease().has_ended() => {
                self.inbox.push((now, route.lease, packet))
            }
            // A world that is full or gone ends the lease, but does not count as the lease's failure.
            Endpoint::ViewRefused => {
                self.lease_mut().end(now, Body::Failed(String::from_utf8_lossy(&packet).into()))
            }
            _ => {}
        }
    }

    fn poll(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<LevelMeshes>,
        stopwatch: Stopwatch<'_>,
        mut emit: impl FnMut(Endpoint, Bytes),
    ) -> Instant {
        if now >= self.next_frame {
            if !self.lease().has_ended()
                && let Err(error) = self.work(now, store, stopwatch, &mut emit)
            {
                self.lease_mut().fail(now, error.0);
            }
            self.next_frame = (self.next_frame + self.period).max(now + self.period / 2);
        }
        if self.lease().has_ended() {
            self.scene = None;
        }
        self.lease_mut().flush(now, |packet| emit(Endpoint::Owner, packet));
        self.next_frame
    }

    fn lease(&self) -> &LeaseServer<Self::Asset> {
        &self.streamer.lease
    }

    fn lease_mut(&mut self) -> &mut LeaseServer<Self::Asset> {
        &mut self.streamer.lease
    }

    fn last_step(&self) -> Option<Step<'_>> {
        let epoch = self.streamer.lease.channel.epoch();
        let tick = Tick(self.frames);
        self.scene.as_ref().map(|_| Step {
            epoch,
            tick,
            committed: Some(Tick(0)),
            cost: self.cost,
            table: None,
        })
    }

    fn held_bytes(&self) -> usize {
        let of_scene =
            |scene: &ViewedScene| scene.renderable_cache.held_bytes() + scene.objects * OBJECT_BYTES;
        self.lease().held_bytes() + self.scene.as_ref().map_or(0, of_scene)
    }

    fn take_work_stats(&mut self, now: Instant) -> WorkStats {
        let then = std::mem::replace(&mut self.counted_at, now);
        let frames = std::mem::take(&mut self.recent_frames);
        let late = std::mem::take(&mut self.late_frames);
        WorkStats {
            awake: self.scene.as_ref().map_or(0, |scene| scene.objects),
            ticks_per_second: frames as f32 / now.saturating_duration_since(then).as_secs_f32().max(1e-3),
            late_ratio: late as f32 / frames.max(1) as f32,
        }
    }
}
