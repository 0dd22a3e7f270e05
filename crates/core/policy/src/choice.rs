//! Which group to ask for help with.

use fogline_protocol::{
    GroupKind,
    control::{Group, Report, Strategy},
};

/// Hull measured twenty particles to cost what one agent or one body does.
const PARTICLES_PER_OBJECT: f32 = 20.0;
/// Beside a group that takes this many cores, one that takes under a tenth as much is not worth a move.
const HEAVY_CORES: f32 = 0.02;
const GPU_BOUND_PERCENT: f32 = 90.0;
/// A client whose CPU or GPU is busier than this needs help with that resource.
pub(crate) const BUSY_PERCENT: f32 = 70.0;

/// The size of a group by the measure in Hull's thesis, which is used when its cost is not known.
pub(crate) fn weight(is_graphics: bool, objects: usize) -> f32 {
    objects as f32 / if is_graphics { PARTICLES_PER_OBJECT } else { 1.0 }
}

/// The groups that are worth a move, in the order in which they should go: the least important first, since its objects
/// will react late, and among equals the heaviest.
pub fn offload_order<'a>(strategy: Strategy, groups: &[&'a Group]) -> Vec<&'a Group> {
    let is_measured = strategy == Strategy::Qoe && groups.iter().all(|group| group.cores > 0.0);
    let weight_of = |group: &Group| {
        if is_measured {
            group.cores
        } else {
            weight(group.kind == GroupKind::Graphics, group.objects as usize)
        }
    };
    let heaviest = groups.iter().map(|group| weight_of(group)).fold(0.0, f32::max);
    let least = if is_measured && heaviest >= HEAVY_CORES { heaviest / 10.0 } else { 0.0 };
    let mut groups = groups.to_vec();
    groups.retain(|group| weight_of(group) >= least && (weight_of(group) > 0.0 || heaviest == 0.0));
    groups.sort_by(|a, b| {
        a.priority.cmp(&b.priority).then(weight_of(b).total_cmp(&weight_of(a))).then(a.name.cmp(&b.name))
    });
    groups
}

/// Whether the GPU is full while the CPU would keep up, so that no worker would make the game faster.
pub fn is_gpu_bound(report: &Report) -> bool {
    let device = report.device.unwrap_or_default();
    let cpu_keeps_up = match report.cpu_ms {
        Some(cpu_ms) => cpu_ms * report.target_fps <= 1e3,
        None => device.cpu_percent.is_none_or(|percent| percent <= BUSY_PERCENT),
    };
    cpu_keeps_up && device.gpu_percent.is_some_and(|percent| percent >= GPU_BOUND_PERCENT)
}

#[cfg(test)]
mod tests {
    use fogline_protocol::control::Device;

    use super::*;

    fn choose(strategy: Strategy, groups: &[(&str, i32, u32, f32)]) -> String {
        let groups: Vec<_> = (groups.iter().copied())
            .map(|(kind, priority, objects, cores)| Group {
                name: kind.into(),
                kind: kind.into(),
                priority,
                objects,
                cores,
                ..Group::default()
            })
            .collect();
        offload_order(strategy, &groups.iter().collect::<Vec<_>>())[0].name.clone()
    }

    #[test]
    fn twenty_particles_weigh_one_body() {
        let with = |particles| {
            choose(Strategy::CloudFirst, &[("physics", 0, 100, 0.9), ("graphics", 0, particles, 0.1)])
        };
        assert_eq!([with(1_999), with(2_001)], ["physics", "graphics"]);
    }

    #[test]
    fn qoe_weighs_by_cost_and_passes_over_a_trifle() {
        let with = |cores| choose(Strategy::Qoe, &[("physics", 9, 10, 0.9), ("ai", 0, 10, cores)]);
        assert_eq!([with(0.1), with(0.08)], ["ai", "physics"]);
        let groups = [("physics", 0, 100, 0.4), ("ai", 0, 5_000, 0.1)];
        assert_eq!(
            [Strategy::Qoe, Strategy::CloudFirst].map(|strategy| choose(strategy, &groups)),
            ["physics", "ai"]
        );
    }

    #[test]
    fn a_game_is_bound_by_a_full_gpu_only_if_its_cpu_keeps_up() {
        let is_bound = |gpu_percent, cpu_ms| {
            let device = Some(Device { gpu_percent: Some(gpu_percent), ..Device::default() });
            is_gpu_bound(&Report { target_fps: 50.0, cpu_ms: Some(cpu_ms), device, ..Report::default() })
        };
        assert_eq!([is_bound(90.0, 20.0), is_bound(89.0, 20.0), is_bound(99.0, 21.0)], [true, false, false]);
    }
}
