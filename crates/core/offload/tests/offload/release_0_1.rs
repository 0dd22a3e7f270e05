//! Packets and a navigation mesh that release 0.1 made, read by today's code.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_crowd::{Crowd, NavMesh, PathOptions};
use fogline_lease::{Endpoint, Workload};
use fogline_offload::{SimulationServer, Watcher};
use fogline_physics::PhysicsSimulation;
use fogline_protocol::{Epoch, ObjectId};
use fogline_simulation::Simulation;
use fogline_testkit::{offload::MemoryAssetStore, servers::release_0_1_file};
use glam::Vec3;

use crate::scenes::FRAME;

/// The epoch of the lease in each recording.
const EPOCH: Epoch = Epoch(2);

#[derive(Default)]
struct Recording {
    to_worker: Vec<(Duration, Bytes)>,
    to_watcher: Vec<(Duration, Bytes)>,
    last_positions: BTreeMap<ObjectId, Vec3>,
}

impl Recording {
    fn read(name: &str) -> Self {
        let mut recording = Self::default();
        for line in std::fs::read_to_string(release_0_1_file(name)).unwrap().lines() {
            let words: Vec<_> = line.split(' ').collect();
            let number = words[1].parse().unwrap();
            let packet = || (Duration::from_micros(number), hex::decode(words[2]).unwrap().into());
            match words[0] {
                "to_worker" => recording.to_worker.push(packet()),
                "to_watcher" => recording.to_watcher.push(packet()),
                _ => {
                    let position = Vec3::from([2, 3, 4].map(|at| words[at].parse().unwrap()));
                    recording.last_positions.insert(ObjectId::from_bits(number), position);
                }
            }
        }
        recording
    }
}

/// Plays a worker's packets to a watcher, which must end with the very positions that the release's watcher had.
fn check_watcher<S: Simulation>(recording: &Recording) {
    let origin = Instant::now();
    let mut now = origin + recording.to_watcher[0].0;
    let mut watcher = Watcher::<S::Description>::new(60);
    watcher.watch(now, EPOCH);
    for (at, packet) in &recording.to_watcher {
        while now < origin + *at {
            now += FRAME;
            watcher.frame(now, FRAME, |_, _| {});
        }
        watcher.receive(now, packet.clone()).unwrap();
    }
    for _ in 0..60 {
        now += FRAME;
        watcher.frame(now, FRAME, |_, _| {});
    }
    let shown = watcher.viewer().motions().map(|(id, motion)| (id, motion.pose.position));
    assert_eq!(shown.collect::<BTreeMap<_, _>>(), recording.last_positions);
}

/// Plays a game's packets to a worker. They hold a level, a checkpoint, the commit and a later command.
fn check_worker<S: Simulation>(recording: &Recording, tolerance: f32) {
    let origin = Instant::now();
    let mut now = origin;
    let store = MemoryAssetStore::default();
    let mut server = SimulationServer::<S>::new(EPOCH, 60, now);
    for (at, packet) in &recording.to_worker {
        while now < origin + *at {
            now += Duration::from_millis(1);
            server.poll(now, &store, &|| Duration::ZERO, |_, _| {});
        }
        server.receive(now, &Endpoint::Owner, packet.clone());
    }
    let authority = server.authority().unwrap();
    assert!(authority.committed().is_some());
    for (id, recorded) in &recording.last_positions {
        let position = authority.simulation().motion(*id).unwrap().pose.position;
        assert!(position.distance(*recorded) < tolerance, "{id:?} is at {position}, not {recorded}");
    }
}

#[test]
fn a_stream_of_bodies_or_agents_decodes_to_the_same_positions() {
    check_watcher::<PhysicsSimulation>(&Recording::read("boxes.packets"));
    check_watcher::<Crowd>(&Recording::read("crowd.packets"));
}

#[test]
fn a_worker_takes_over_a_group_and_brings_it_to_the_same_end() {
    check_worker::<PhysicsSimulation>(&Recording::read("boxes.packets"), 0.1);
    check_worker::<Crowd>(&Recording::read("crowd.packets"), 0.3);
}

#[test]
fn a_baked_mesh_loads_and_leads_round_its_block() {
    let mesh = NavMesh::from_bytes(&std::fs::read(release_0_1_file("courtyard.mesh")).unwrap()).unwrap();
    let path = mesh.path([-5.0, 0.0, 0.0], [5.0, 0.0, 0.0], PathOptions::default()).unwrap();
    let length: f32 = path.windows(2).map(|ends| ends[0].distance(ends[1])).sum();
    // Two sides of 5 m and one of 2 m, with a little room at the corners.
    assert!((12.0..13.0).contains(&length), "{path:?}");
}
