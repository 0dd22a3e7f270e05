//! The plug-in's `Diagnostics`, which `LogDiagnosticsPlugin` prints. Each is over all Rapier contexts.

use bevy::{
    diagnostic::{Diagnostic, DiagnosticPath, Diagnostics, RegisterDiagnostic},
    prelude::*,
};

use crate::{Fogline, frame, mirror::Mirror};

/// How many contexts run on a spare core or a worker.
pub const OFFLOADED_CONTEXTS: DiagnosticPath = DiagnosticPath::const_new("fogline/offloaded_contexts");
/// How many bodies are simulated there, and not in the game.
pub const OFFLOADED_BODIES: DiagnosticPath = DiagnosticPath::const_new("fogline/offloaded_bodies");
/// The longest time that a change to one of those takes to show, in milliseconds.
pub const LAG: DiagnosticPath = DiagnosticPath::const_new("fogline/lag");
/// How many milliseconds less Rapier's step takes in the game than it did before its bodies left.
pub const SAVED: DiagnosticPath = DiagnosticPath::const_new("fogline/saved");

pub(crate) fn build(app: &mut App) {
    app.register_diagnostic(Diagnostic::new(OFFLOADED_CONTEXTS))
        .register_diagnostic(Diagnostic::new(OFFLOADED_BODIES))
        .register_diagnostic(Diagnostic::new(LAG).with_suffix("ms"))
        .register_diagnostic(Diagnostic::new(SAVED).with_suffix("ms"))
        .add_systems(Last, measure.after(frame::end).run_if(resource_exists::<Fogline>));
}

fn measure(fogline: Res<Fogline>, mut diagnostics: Diagnostics) {
    let offloaded = || fogline.mirrors.values().filter(|mirror| mirror.is_offloaded());
    diagnostics.add_measurement(&OFFLOADED_CONTEXTS, || offloaded().count() as f64);
    diagnostics.add_measurement(&OFFLOADED_BODIES, || {
        offloaded().map(Mirror::offloaded_bodies).sum::<usize>() as f64
    });
    diagnostics.add_measurement(&LAG, || {
        let lags = offloaded().filter_map(|mirror| Some(fogline.session.status(mirror.group()).ok()?.lag));
        lags.max().unwrap_or_default().as_secs_f64() * 1e3
    });
    diagnostics.add_measurement(&SAVED, || {
        offloaded().fold(0.0, |sum, mirror| sum + f64::from(mirror.saved_seconds())) * 1e3
    });
}
