//! The triangles of a heightfield.

use super::{LevelError, obj::Mesh};

/// The heights of a terrain of 2,048 cells each way. Their triangles are near the most that a level may hold.
const MAX_HEIGHTS: usize = 2_049 * 2_049;

/// Each row runs along X, and the rows follow one another along Z. Cells are cut as Rapier's heightfields are.
pub(super) fn mesh(rows: &[impl AsRef<[f32]>], width: f32, depth: f32) -> Result<Mesh, LevelError> {
    let columns = rows.first().map_or(0, |row| row.as_ref().len());
    if let Some(ragged) = rows.iter().position(|row| row.as_ref().len() != columns) {
        let length = rows[ragged].as_ref().len();
        return Err(LevelError::Heights(format!(
            "the heightfield is ragged: row {ragged} has {length} heights, and row 0 has {columns}"
        )));
    } else if rows.len() < 2 || columns < 2 {
        return Err(LevelError::Heights("a heightfield needs at least two rows of two heights".into()));
    } else if !(width > 0.0 && depth > 0.0) {
        return Err(LevelError::Heights(format!(
            "the heightfield is {width} m by {depth} m, and both must be above 0"
        )));
    } else if rows.len().saturating_mul(columns) > MAX_HEIGHTS {
        return Err(LevelError::TooLarge);
    }
    let along = |index: usize, count: usize, size: f32| (index as f32 / (count - 1) as f32 - 0.5) * size;
    let mut vertices = Vec::new();
    let mut triangles = Vec::new();
    for (row, heights) in rows.iter().enumerate() {
        for (column, height) in heights.as_ref().iter().enumerate() {
            if row + 1 < rows.len() && column + 1 < columns {
                let here = vertices.len() as u32;
                let next_row = here + columns as u32;
                triangles.extend([[here, next_row, here + 1], [next_row, next_row + 1, here + 1]]);
            }
            vertices.push([along(column, columns, width), *height, along(row, rows.len(), depth)]);
        }
    }
    Ok(Mesh { vertices, triangles })
}
