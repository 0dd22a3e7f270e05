//! A grid map as solid triangles.

use super::{Grid, LevelError, obj::Mesh};

const HEIGHT: f32 = 3.0;
/// The top and sides of a block whose first four corners are its base, and whose last four are its top.
const FACES: [[u32; 4]; 5] = [[4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]];

pub(super) fn read(file: &[u8], max_bytes: usize) -> Result<Mesh, LevelError> {
    let grid = Grid::read(file).map_err(|error| LevelError::Map(error.to_string()))?;
    let outline = |[left, top]: [usize; 2], [right, bottom]: [usize; 2], y: f32| {
        [[left, top], [left, bottom], [right, bottom], [right, top]].map(|[x, z]| [x as f32, y, z as f32])
    };
    let mut mesh =
        Mesh { vertices: outline([0, 0], grid.size(), 0.0).into(), triangles: vec![[0, 1, 2], [0, 2, 3]] };
    for (z, row) in grid.rows().enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            if !run[0] {
                let first = mesh.vertices.len() as u32;
                mesh.vertices.extend(
                    [0.0, HEIGHT].into_iter().flat_map(|y| outline([x, z], [x + run.len(), z + 1], y)),
                );
                let halves = FACES.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]);
                mesh.triangles.extend(halves.map(|corners| corners.map(|corner| first + corner)));
            }
            x += run.len();
        }
        if mesh.least_bytes() > max_bytes {
            return Err(LevelError::TooLarge);
        }
    }
    Ok(mesh)
}
