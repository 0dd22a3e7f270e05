//! Cubic Hermite curves, which join two points and match the velocity at each.

use glam::{Quat, Vec3};

/// A value on a curve, and its rate of change there.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CurvePoint {
    pub(crate) value: Vec3,
    pub(crate) velocity: Vec3,
}

/// The point at `at` seconds along a curve that lasts `span` seconds.
pub(crate) fn hermite(from: CurvePoint, to: CurvePoint, span: f32, at: f32) -> CurvePoint {
    let s = at / span;
    let chord = to.value - from.value;
    let start = from.velocity * span;
    let end = to.velocity * span;
    let square = 3.0 * chord - 2.0 * start - end;
    let cube = start + end - 2.0 * chord;
    CurvePoint {
        value: from.value + s * (start + s * (square + s * cube)),
        velocity: (start + s * (2.0 * square + s * 3.0 * cube)) / span,
    }
}

/// The shortest turn from `from` to `to`, as an axis scaled by the angle.
pub(crate) fn turn_between(from: Quat, to: Quat) -> Vec3 {
    let turn = to * from.conjugate();
    if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis()
}
