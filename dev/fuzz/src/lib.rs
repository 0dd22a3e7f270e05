//! A fuzz target for each parser, which also does with its result what the product does next.
//!
//! This crate is internal. `scripts/fuzz.sh` runs the targets under libFuzzer. The tests run their seeds, and each
//! input in `found/`.

mod components;
mod files;
mod groups;
mod rendering;
mod wire;
mod worlds;

#[derive(Debug)]
pub struct Target {
    pub name: &'static str,
    /// Returns whether the input was accepted. It must never panic, hang or take much memory.
    pub run: fn(&[u8]) -> bool,
    /// Good inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 19] = [
    files::OBJ,
    files::GRID,
    files::CAPTURE,
    files::SCENARIO,
    files::SITUATION,
    files::PLAYER_COUNTS,
    files::LINK_TRACE,
    groups::ASSET,
    groups::PHYSICS,
    groups::CROWD,
    wire::PACKETS,
    wire::CONTROL,
    worlds::PLAYER,
    worlds::LOG,
    components::MODULE,
    components::MODEL,
    components::LEASE,
    rendering::THIN_CLIENT,
    rendering::BODY,
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_takes_its_seeds_and_lives_through_damaged_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        for Target { name, run, seeds } in TARGETS {
            let mut refused = 0;
            for seed in seeds() {
                assert!(run(&seed), "{name} refuses {}", String::from_utf8_lossy(&seed));
                for _ in 0..30 {
                    let mut damaged = seed.clone();
                    for _ in 0..3 {
                        damaged[random.usize(..seed.len())] = random.u8(..);
                    }
                    refused += u32::from(!run(&damaged));
                }
            }
            assert!(refused > 0, "{name} takes anything");
        }
    }

    #[test]
    fn what_once_broke_a_target_no_longer_does() {
        let files: Vec<_> =
            std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/found")).unwrap().flatten().collect();
        assert!(!files.is_empty());
        for file in files {
            let name = file.file_name().into_string().unwrap();
            let target = TARGETS.iter().find(|target| name.starts_with(target.name)).unwrap();
            (target.run)(&std::fs::read(file.path()).unwrap());
        }
    }
}
