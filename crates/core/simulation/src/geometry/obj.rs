//! Reading the geometry of a Wavefront OBJ file.

use glam::{DVec3, Vec3};

use super::{LevelError, polygon};

#[derive(Debug, Default)]
pub(crate) struct Mesh {
    pub(crate) vertices: Vec<[f32; 3]>,
    pub(crate) triangles: Vec<[u32; 3]>,
}

const VERTEX: &str = "a vertex needs three numbers, with spaces between them and `.` for decimals";
const FACE: &str = "a face needs three or more vertex numbers, counted from 1, with spaces between them";
const CONCAVE: &str = "a concave face may have at most 10,000 corners";
const INDEX: &str = "it names a vertex that the file does not have";

pub(crate) fn read(file: &[u8]) -> Result<Mesh, LevelError> {
    let text = encoding_rs::UTF_8.decode(file).0.replace("\r\n", "\n").replace('\r', "\n");
    let broken = |line: usize, expected| {
        let text = text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(60).collect();
        LevelError::Syntax { line, text, expected }
    };
    let geometry = geometry(&text).map_err(|(line, expected)| broken(line, expected))?;
    let mut unread = geometry.as_bytes();
    let loaded = tobj::load_obj_buf(&mut unread, &tobj::LoadOptions::default(), |_| Ok(Default::default()));
    let (models, _) = loaded.map_err(|error| {
        let line = geometry[..geometry.len() - unread.len()].lines().count();
        match error {
            tobj::LoadError::PositionParseError => broken(line, VERTEX),
            tobj::LoadError::FaceParseError => broken(line, FACE),
            _ => LevelError::BadIndex,
        }
    })?;
    // With its `o` and `g` lines gone, the file is one model.
    let mesh = models.into_iter().next().ok_or(LevelError::Empty)?.mesh;
    let vertices = mesh.positions.as_chunks().0.to_vec();
    // The library gives no sizes if every face is a triangle.
    if mesh.face_arities.is_empty() {
        return Ok(Mesh { vertices, triangles: mesh.indices.as_chunks().0.to_vec() });
    }
    let mut triangles = Vec::new();
    let mut rest = &mesh.indices[..];
    for (number, size) in mesh.face_arities.into_iter().enumerate() {
        let face;
        (face, rest) = rest.split_at(size as usize);
        let corners: Vec<DVec3> =
            face.iter().map(|index| Vec3::from(vertices[*index as usize]).into()).collect();
        let Some(pieces) = polygon::triangulate(&corners) else {
            let mut faces = geometry.lines().zip(1..).filter(|(line, _)| line.starts_with('f'));
            return Err(broken(faces.nth(number).map_or(1, |(_, line)| line), CONCAVE));
        };
        triangles.extend(pieces.into_iter().map(|piece| piece.map(|corner| face[corner])));
    }
    Ok(Mesh { vertices, triangles })
}

/// The `v` and `f` statements alone, each on the line where it began. A level has no use for
/// materials, normals or texture coordinates, so a fault in those must not refuse it.
fn geometry(text: &str) -> Result<String, (usize, &'static str)> {
    let mut kept = String::with_capacity(text.len());
    let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
    // A face may name a vertex that comes later, so the highest index, with its line, is checked at the end.
    let mut vertices = 0;
    let mut highest = (0, 0);
    while let Some((first, number)) = lines.next() {
        let mut parts = vec![first];
        while parts.last().is_some_and(|part| part.ends_with('\\')) {
            parts.push(lines.next().map_or("", |(line, _)| line));
        }
        let mut words = parts.iter().flat_map(|part| part.trim_end_matches('\\').split_whitespace());
        match words.next().map(str::as_bytes).unwrap_or_default() {
            b"v" | b"V" => {
                vertices += 1;
                kept.push('v');
                for word in words.take(3) {
                    kept.extend([" ", word]);
                }
            }
            b"f" | b"F" => {
                let corners: Vec<_> = words.filter_map(|word| word.split('/').next()).collect();
                if corners.len() < 3 || corners.iter().any(|corner| matches!(*corner, "" | "0")) {
                    return Err((number, FACE));
                }
                for index in corners.iter().filter_map(|corner| corner.parse::<i64>().ok()) {
                    if index < -vertices {
                        return Err((number, INDEX));
                    }
                    highest = highest.max((index, number));
                }
                kept.extend(["f ", &corners.join(" ")]);
            }
            [b'v' | b'V', b',' | b';', ..] => return Err((number, VERTEX)),
            [b'f' | b'F', b',' | b';', ..] => return Err((number, FACE)),
            _ => {}
        }
        for _ in &parts {
            kept.push('\n');
        }
    }
    let (index, line) = highest;
    if index > vertices { Err((line, INDEX)) } else { Ok(kept) }
}
