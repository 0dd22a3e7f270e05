//! The experiments of Hull's thesis, and what it found.

use fogline_sample::scene::SceneName;
use fogline_sdk::Mode;

/// Each link's name, and its settings as `--link` would take them.
pub(super) const LINKS: [(&str, &str); 7] = [
    ("clean", "delay=0"),
    ("5% loss", "loss=5%"),
    ("10% loss", "loss=10%"),
    ("15% loss", "loss=15%"),
    ("100 ms", "delay=100ms"),
    ("200 ms", "delay=200ms"),
    ("300 ms", "delay=300ms"),
];

#[derive(Debug)]
pub(super) struct Experiment {
    pub(super) number: u8,
    pub(super) title: &'static str,
    pub(super) scene: SceneName,
    /// `None` is for a game that has no help, and sheds.
    pub(super) mode: Option<Mode>,
    pub(super) finding: &'static str,
    /// The thesis's frame rate on its clean link, where it gives one.
    pub(super) fps: Option<[f64; 2]>,
}

#[rustfmt::skip]
pub(super) const EXPERIMENTS: [Experiment; 8] = [
    Experiment {
        number: 1, title: "AI, all offloaded", scene: SceneName::Crowd, mode: Some(Mode::Full), fps: Some([50.0, 70.0]),
        finding: "Between the 50 FPS of no help and 70. Usable to about 5% loss or 100 ms.",
    },
    Experiment {
        number: 2, title: "AI, later objects offloaded", scene: SceneName::Crowd, mode: Some(Mode::Partial), fps: None,
        finding: "The frame rate still fell, though more slowly.",
    },
    Experiment {
        number: 3, title: "AI, paths offloaded", scene: SceneName::Crowd, mode: Some(Mode::Paths), fps: Some([4.5, 5.5]),
        finding: "Near 5 FPS, so no bad link was tried.",
    },
    Experiment {
        number: 4, title: "Physics, all offloaded", scene: SceneName::Pile, mode: Some(Mode::Full), fps: Some([60.0, 80.0]),
        finding: "From 60 to 80 FPS. Usable to about 5% loss or 100 ms.",
    },
    Experiment {
        number: 5, title: "Physics, later objects offloaded", scene: SceneName::Pile, mode: Some(Mode::Partial), fps: None,
        finding: "Unsteady, and below experiment 4.",
    },
    Experiment {
        number: 6, title: "AI, shed", scene: SceneName::Crowd, mode: None, fps: None,
        finding: "From 2 to 5 agents went in each second.",
    },
    Experiment {
        number: 7, title: "Physics, shed", scene: SceneName::Pile, mode: None, fps: None,
        finding: "8 bodies went in each second, which left it below 30 FPS for nearly 20 s.",
    },
    Experiment {
        number: 8, title: "Particles, shed", scene: SceneName::Particles, mode: None, fps: None,
        finding: "360 particles went in each second, and the frame rate came back slowly.",
    },
];
