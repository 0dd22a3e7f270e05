//! Cubic Hermite curves, which join two points and match the velocity at each.

use glam::{Quat, Vec3};

/// The position and velocity at `at` seconds along a curve that lasts `span` seconds. Each end is a
/// position and a velocity.
pub(crate) fn hermite(from: (Vec3, Vec3), to: (Vec3, Vec3), span: f32, at: f32) -> (Vec3, Vec3) {
    let s = at / span;
    let (chord, start, end) = (to.0 - from.0, from.1 * span, to.1 * span);
    let (square, cube) = (3.0 * chord - 2.0 * start - end, start + end - 2.0 * chord);
    (from.0 + s * (start + s * (square + s * cube)), (start + s * (2.0 * square + s * 3.0 * cube)) / span)
}

/// The shortest turn from `from` to `to`, as an axis scaled by the angle.
pub(crate) fn turn_between(from: Quat, to: Quat) -> Vec3 {
    let turn = to * from.conjugate();
    if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis()
}
