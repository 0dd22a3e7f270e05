//! Crowds among still obstacles never lock.

use fogline_crowd::{Agent, Goal, Obstacle};
use glam::Vec3;

use crate::rig::{CrowdRig, at, open};

/// A crowd that must cross a band of random obstacles. Some layouts have two crowds, that cross it both ways.
fn layout(seed: u64) -> CrowdRig {
    let (mut rig, mut random) = (
        CrowdRig::at_rate(open(40), if seed.is_multiple_of(4) { 30 } else { 60 }),
        fastrand::Rng::with_seed(seed),
    );
    let (count, size) = (random.usize(30..110), 0.5 + 0.7 * random.f32());
    for _ in 0..count {
        let centre = Vec3::new(15.0 + 10.0 * random.f32(), 0.4, 8.0 + 24.0 * random.f32());
        rig.block(match seed % 3 {
            0 => Obstacle::cuboid(centre, [size; 3]),
            1 => Obstacle::cuboid(centre, [2.0 * size, 1.0, size / 2.0]).yaw(3.0 * random.f32()),
            _ => Obstacle::cylinder(centre, size / 2.0, 1.0),
        });
    }
    let (radius, is_two_way) = ([0.2, 0.3, 0.3, 0.45][random.usize(..4)], random.bool());
    for index in 0..80 {
        let (x, z) = (4.0 + (index / 16) as f32, 12.0 + (index % 16) as f32);
        let [from, to] = if is_two_way && index % 2 == 0 { [x + 26.0, x] } else { [x, x + 26.0] };
        rig.send(Agent::at(at(from, z)).radius(radius).speed(3.0), Goal::GoTo(at(to, z)));
    }
    rig
}

/// 300 agents that all cross a band of 200 crates the same way, mostly by a few narrow gaps.
fn long_band(seed: u64) -> CrowdRig {
    let (mut rig, mut random) = (CrowdRig::new(open(100)), fastrand::Rng::with_seed(seed));
    for _ in 0..200 {
        let centre = Vec3::new(46.0 + 10.0 * random.f32(), 0.4, 20.0 + 60.0 * random.f32());
        rig.block(Obstacle::cuboid(centre, [0.8; 3]));
    }
    for index in 0..300 {
        let (x, z) = (36.0 + (index / 30) as f32 * 0.8, 35.0 + (index % 30) as f32);
        rig.send(Agent::at(at(x, z)).radius(0.3).speed(3.0), Goal::GoTo(at(x + 24.0, z)));
    }
    rig
}

fn none_is_stuck(layout: fn(u64) -> CrowdRig, count: u64, most_seconds: u32) {
    let (mut times, mut faults) = (Vec::new(), Vec::new());
    for seed in 0..std::env::var("PROPTEST_CASES").map_or(count, |count| count.parse().unwrap()) {
        let (mut rig, mut seconds) = (layout(seed), 0);
        while rig.events.len() < rig.ids.len() && seconds < most_seconds {
            rig.run(1.0);
            seconds += 1;
        }
        times.push(seconds);
        let stuck = rig.ids.iter().filter(|id| rig.event_codes(**id).is_empty());
        let places: Vec<_> = stuck.map(|id| rig.place(*id)).collect();
        faults.extend(
            places.first().map(|place| format!("layout {seed}: {} are stuck, one at {place}", places.len())),
        );
    }
    times.sort_unstable();
    eprintln!(
        "the median crowd took {} s, and the slowest {} s",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_agent_arrives_or_is_told_that_it_has_no_path() {
    none_is_stuck(layout, 200, 240);
}

#[test]
fn a_large_crowd_is_through_a_band_of_crates_in_two_minutes() {
    none_is_stuck(long_band, 20, 120);
}
