//! Cutting a level's faces into triangles.

use earcut::Earcut;
use glam::{DVec2, DVec3};

/// The most corners that a concave face may have. The time to cut one can grow with their square.
const MAX_CONCAVE_CORNERS: usize = 10_000;

/// The triangles of a face, as positions in `corners`, wound as the face is. Returns `None` for a concave face with too
/// many corners.
pub(crate) fn triangulate(corners: &[DVec3]) -> Option<Vec<[usize; 3]>> {
    let fan = (2..corners.len()).map(|last| [0, last - 1, last]);
    let area = |[a, b, c]: [usize; 3]| (corners[b] - corners[a]).cross(corners[c] - corners[a]);
    let Some(normal) = fan.clone().map(area).sum::<DVec3>().try_normalize() else {
        return Some(fan.collect());
    };
    // A fan covers the face exactly if none of its triangles is turned over.
    if fan.clone().all(|triangle| area(triangle).dot(normal) >= 0.0) {
        return Some(fan.collect());
    } else if corners.len() > MAX_CONCAVE_CORNERS {
        return None;
    }
    let (across, along) = normal.any_orthonormal_pair();
    let flat = corners
        .iter()
        .map(|corner| *corner - corners[0])
        .map(|offset| DVec2::new(offset.dot(across), offset.dot(along)));
    let mut indices: Vec<usize> = Vec::new();
    Earcut::new().earcut(flat.map(<[f64; 2]>::from), &[], &mut indices);
    let wound =
        |&[a, b, c]: &[usize; 3]| if area([a, b, c]).dot(normal) < 0.0 { [a, c, b] } else { [a, b, c] };
    Some(indices.as_chunks().0.iter().map(wound).collect())
}
