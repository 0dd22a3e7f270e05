//! Where a client looks from, and what it could see from there.

use std::f32::consts::FRAC_PI_2;

use fogline_protocol::render as wire;
use glam::Vec3;

/// The client turns its camera at once, but receives what comes into sight a round trip later. So this much more is
/// drawn on each side.
const MARGIN_RADIANS: f32 = 0.25;
const MARGIN_METRES: f32 = 0.5;
pub(crate) const NEAR: f32 = 0.1;
const FAR: f32 = 5_000.0;
const MAX_PIXELS: u32 = 8_192;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Camera {
    pub target: Vec3,
    pub eye: Vec3,
    /// The unit vectors to the right, up and ahead.
    pub axes: [Vec3; 3],
    /// The focal length: how many pixels a metre covers at a distance of one metre.
    pub focal: f32,
    /// The outward normals of the four sides of the view frustum.
    normals: [Vec3; 4],
}

impl Camera {
    /// Returns `None` if the camera has a number that is not finite. Its target is relative to `origin`.
    pub fn new(camera: &wire::Camera, origin: Vec3) -> Option<Self> {
        let pitch = camera.pitch.clamp(0.01 - FRAC_PI_2, FRAC_PI_2 - 0.01);
        let ahead = Vec3::new(camera.yaw.sin() * pitch.cos(), -pitch.sin(), camera.yaw.cos() * pitch.cos());
        let right = ahead.cross(Vec3::Y).normalize();
        let up = right.cross(ahead);
        let target = origin + crate::vector(&camera.target);
        let [half_width, half_height] =
            [camera.width, camera.height].map(|pixels| pixels.clamp(1, MAX_PIXELS) as f32 / 2.0);
        let focal = half_height / (camera.field.clamp(0.1, 2.5) / 2.0).tan();
        let sides = [(right, half_width), (-right, half_width), (up, half_height), (-up, half_height)];
        let normals = sides.map(|(side, half)| {
            let (sine, cosine) = (half.atan2(focal) + MARGIN_RADIANS).min(FRAC_PI_2).sin_cos();
            side * cosine - ahead * sine
        });
        let eye = target - ahead * camera.distance.clamp(0.0, FAR);
        (eye.is_finite() && focal.is_finite()).then_some(Self {
            target,
            eye,
            axes: [right, up, ahead],
            focal,
            normals,
        })
    }

    /// The distance to the nearest point of a sphere. `None` if the sphere is out of sight.
    pub(crate) fn distance(&self, centre: Vec3, radius: f32) -> Option<f32> {
        let offset = centre - self.eye;
        let is_inside = self.normals.iter().all(|normal| normal.dot(offset) <= radius + MARGIN_METRES);
        is_inside.then(|| (offset.length() - radius).max(NEAR)).filter(|distance| *distance < FAR)
    }
}
