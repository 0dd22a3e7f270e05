//! Scripted objects, streamed to a screen over an emulated link, in virtual time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_protocol::{Epoch, Motion, ObjectId, Pose, Seq, Tick, lease::State, limits::MAX_PACKET_BYTES};
use fogline_replication::{
    Channel, CommandStamp, Conditions, Emulator, Feed, InterpolatedState, Object, ObjectTable, Sample,
    Timeline, Unpacker,
};
use glam::{Quat, Vec3};

pub const EPOCH: Epoch = Epoch(3);
pub const GRAVITY: Vec3 = Vec3::new(0.0, -9.81, 0.0);
const TICK: Duration = Duration::from_nanos(16_666_667);

/// An object's motion, from its index and the seconds since the start.
pub type Script = fn(u32, f32) -> Motion;

/// Each goes round a circle of its own, 10 m further along x than the last, and spins.
pub fn circling(index: u32, seconds: f32) -> Motion {
    let rate = 2.0 + (index % 7) as f32 / 3.0;
    let rotation = Quat::from_rotation_y(rate * seconds + index as f32);
    Motion {
        pose: Pose::new(Vec3::X * 10.0 * index as f32 + rotation * Vec3::Z, rotation),
        linear_velocity: rotation * Vec3::X * rate,
        angular_velocity: Vec3::Y * rate,
    }
}

pub struct Harness {
    pub feed: Feed,
    pub down: Emulator,
    /// Every packet that has been sent down, and every sample that has arrived.
    pub sent: Vec<Bytes>,
    pub samples: Vec<(u64, Sample)>,
    pub interpolated: InterpolatedState,
    pub now: Instant,
    tick: u64,
    /// The ticks that the screen is behind.
    lag: u64,
    script: Script,
    table: ObjectTable,
    sender: Channel,
    receiver: Channel,
    up: Emulator,
    unpacker: Unpacker,
    timeline: Timeline,
}

impl Harness {
    pub fn new(objects: u32, script: Script, conditions: Conditions) -> Self {
        let (now, mut table, mut interpolated) =
            (Instant::now(), ObjectTable::default(), InterpolatedState::default());
        table.gravity = GRAVITY;
        for index in 0..objects {
            let (id, motion) = (ObjectId::new(index, 0), script(index, 0.0));
            table.insert(Object { id, motion, reach: 0.87, touched: Seq(0), jumped: Seq(0) });
            interpolated.insert(id, motion);
        }
        let [sender, receiver] = [(); 2].map(|()| Channel::new(EPOCH, MAX_PACKET_BYTES, now));
        let queue = if conditions.bits_per_second.is_some() { 20 } else { 0 };
        Self {
            feed: Feed::new(60, &table, Seq(0)),
            down: Emulator::new(conditions, 1),
            sent: Vec::new(),
            samples: Vec::new(),
            interpolated,
            now,
            tick: 0,
            lag: 7 + queue + (conditions.delay + conditions.jitter).div_duration_f32(TICK) as u64,
            script,
            table,
            sender,
            receiver,
            up: Emulator::new(conditions, 2),
            unpacker: Unpacker::new(60),
            timeline: Timeline::new(60, 2),
        }
    }

    pub fn on_packet(&mut self, packet: Bytes) {
        let Some((packet, samples)) = self.unpacker.receive(&mut self.receiver, self.now, packet).unwrap()
        else {
            return;
        };
        let tick = packet.state.unwrap().tick;
        self.samples.extend(samples.iter().map(|sample| (tick, *sample)));
        self.timeline.insert(Tick(tick), CommandStamp::default(), samples);
    }

    /// One tick at both ends.
    pub fn step(&mut self) {
        for (id, _) in self.interpolated.iter() {
            let (object, motion) =
                (self.table.get_mut(id).unwrap(), (self.script)(id.index() as u32, self.tick as f32 / 60.0));
            if std::mem::replace(&mut object.motion, motion) != motion {
                self.feed.moved(id.index());
            }
        }
        if self.tick.is_multiple_of(2) {
            let header = State { tick: self.tick, ..State::default() };
            self.feed.round(self.now, &self.table, &header, &mut self.sender, |packet| {
                assert!(packet.len() <= MAX_PACKET_BYTES);
                self.sent.push(packet.clone());
                self.down.send(self.now, packet);
            });
        }
        while let Some((_, packet)) = self.down.receive(self.now) {
            self.on_packet(packet);
        }
        self.receiver.poll_packet(self.now).into_iter().for_each(|packet| self.up.send(self.now, packet));
        while let Some((at, packet)) = self.up.receive(self.now) {
            self.sender.receive(at, packet);
        }
        self.interpolated.update(&mut self.timeline, self.tick.saturating_sub(self.lag) as f64);
        (self.tick, self.now) = (self.tick + 1, self.now + TICK);
    }

    /// Plays on. Returns the furthest that each object was shown from its place in that time.
    pub fn play(&mut self, seconds: u32) -> Vec<f32> {
        let mut worst = vec![0.0_f32; self.interpolated.len()];
        for _ in 0..60 * seconds {
            let shown = self.tick.saturating_sub(self.lag) as f32 / 60.0;
            self.step();
            for (worst, (id, motion)) in worst.iter_mut().zip(self.interpolated.iter()) {
                let real = (self.script)(id.index() as u32, shown).pose.position;
                *worst = worst.max(real.distance(motion.pose.position));
            }
        }
        worst
    }

    pub fn samples_of(&self, index: u32) -> usize {
        self.samples.iter().filter(|(_, sample)| sample.index == index).count()
    }

    pub fn drawn(&self) -> Vec<Motion> {
        self.interpolated.iter().map(|(_, motion)| *motion).collect()
    }
}
