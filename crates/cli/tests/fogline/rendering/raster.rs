//! Draws a picture with no GPU, as the page's shaders are meant to.

use fogline_render::{Camera, DrawList};
use fogline_sdk::Vec3;

pub const SIZE: [usize; 2] = [640, 360];

/// Rows of red, green, blue and alpha, from the top. All of the picture must be opaque.
pub fn draw(draw_list: &DrawList<'_>, camera: &Camera) -> Vec<u8> {
    let [width, height] = SIZE;
    let (mut depths, mut pixels) =
        (vec![f32::MAX; width * height], vec![[0x18, 0x1e, 0x27, 0xff]; width * height]);
    for draw in draw_list.batches().flatten() {
        let pose = draw.object.motion.pose;
        for corners in draw.mesh().triangles() {
            let [a, b, c] =
                corners.map(|corner| pose.position + pose.rotation * (corner * draw.scale()) - camera.eye);
            let normal = (b - a).cross(c - a).normalize_or_zero();
            if normal.dot(a) >= 0.0 {
                continue;
            }
            let light = 0.62 + 0.38 * normal.dot(Vec3::new(0.48, 0.8, 0.36));
            let seen = [a, b, c].map(|corner| {
                Vec3::from(camera.axes.map(|axis| axis.dot(corner)))
                    * Vec3::new(camera.focal, -camera.focal, 1.0)
            });
            let [columns, rows] = [0, 1].map(|axis| {
                let places = seen.map(|corner| corner[axis] / corner.z + SIZE[axis] as f32 / 2.0);
                match seen.iter().filter(|corner| corner.z > 0.1).count() {
                    0 => 0..0,
                    3 => {
                        Vec3::from(places).min_element() as usize
                            ..(Vec3::from(places).max_element() as usize + 1).min(SIZE[axis])
                    }
                    _ => 0..SIZE[axis],
                }
            });
            let edges = [0, 1, 2].map(|at| seen[at].as_dvec3().cross(seen[(at + 1) % 3].as_dvec3()));
            let volume = edges[0].dot(seen[2].as_dvec3());
            for (row, column) in rows.flat_map(|row| columns.clone().map(move |column| (row, column))) {
                let ray = Vec3::new(
                    column as f32 + 0.5 - width as f32 / 2.0,
                    row as f32 + 0.5 - height as f32 / 2.0,
                    1.0,
                );
                let weights = edges.map(|edge| edge.dot(ray.as_dvec3()) / volume);
                let (depth, at) = (1.0 / weights.iter().sum::<f64>() as f32, row * width + column);
                if weights.iter().all(|weight| *weight >= 0.0) && (0.1..depths[at]).contains(&depth) {
                    depths[at] = depth;
                    pixels[at] = draw.rgba.to_be_bytes().map(|part| (f32::from(part) * light).round() as u8);
                }
            }
        }
    }
    pixels.concat()
}
