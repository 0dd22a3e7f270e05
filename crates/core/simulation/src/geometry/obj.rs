//! Reading the geometry of a Wavefront OBJ file.
//!
//! Only `v`, `f` and `usemtl` statements are read. A level has no use for normals or texture coordinates, so a fault
//! in those must not refuse it. The reader is our own, since it must give up on a huge mesh before it has built it.

use std::borrow::Cow;

use fogline_protocol::limits::MAX_ASSET_BYTES;
use glam::{DVec3, Vec3};

use super::{LevelError, polygon};

#[derive(Debug, Default)]
pub(crate) struct Mesh {
    pub(crate) vertices: Vec<[f32; 3]>,
    pub(crate) triangles: Vec<[u32; 3]>,
}

impl Mesh {
    /// The least that the mesh takes to store, at which each index is one byte.
    pub(super) fn least_bytes(&self) -> usize {
        size_of_val(&self.vertices[..]) + 3 * self.triangles.len()
    }
}

const VERTEX: &str = "a vertex needs three numbers, with spaces between them and `.` for decimals";
const FACE: &str = "a face needs three or more vertex numbers, counted from 1, with spaces between them";
const CONCAVE: &str = "a concave face may have at most 10,000 corners";
const CORNERS: &str = "a face may have at most 1,000,000 corners";
const INDEX: &str = "it names a vertex that the file does not have";
const MAX_CORNERS: usize = 1_000_000;

/// The mesh has the vertices that its faces use, in the order of their first use.
pub(super) fn read(file: &[u8], max_bytes: usize) -> Result<Mesh, LevelError> {
    read_with_materials(file, max_bytes, |_, _| {})
}

/// Also calls `on_material` with each material that is taken up, and the number of triangles before it.
pub(super) fn read_with_materials(
    file: &[u8],
    max_bytes: usize,
    mut on_material: impl FnMut(&str, usize),
) -> Result<Mesh, LevelError> {
    if file.len() > MAX_ASSET_BYTES {
        return Err(LevelError::TooLarge);
    }
    let text = encoding_rs::UTF_8.decode(file).0;
    // A face may name a vertex that comes later, so the vertices are read first.
    let vertices = read_vertices(&text)?;
    let mut new_indices = vec![None; vertices.len()];
    let mut mesh = Mesh::default();
    let mut vertices_so_far = 0;
    for (line, statement) in statements(&text) {
        let mut words = statement.split_whitespace();
        match words.next() {
            Some("v" | "V") => vertices_so_far += 1,
            Some("f" | "F") => {
                let broken = |expected| syntax_error(&text, line, expected);
                let mut face = read_face(words, vertices_so_far, vertices.len()).map_err(broken)?;
                for index in &mut face {
                    *index = *new_indices[*index as usize].get_or_insert_with(|| {
                        mesh.vertices.push(vertices[*index as usize]);
                        mesh.vertices.len() as u32 - 1
                    });
                }
                add_face(&mut mesh, &face).ok_or_else(|| broken(CONCAVE))?;
            }
            Some(word) if word.eq_ignore_ascii_case("usemtl") => {
                on_material(statement.trim_start()[word.len()..].trim(), mesh.triangles.len());
            }
            _ => {}
        }
        if mesh.least_bytes() > max_bytes {
            return Err(LevelError::TooLarge);
        }
    }
    Ok(mesh)
}

/// The lines of a text, which may end in LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

fn syntax_error(text: &str, line: usize, expected: &'static str) -> LevelError {
    let text = lines(text).nth(line - 1).unwrap_or_default().trim().chars().take(60).collect();
    LevelError::Syntax { line, text, expected }
}

/// Each statement without its comment, and the number of the line on which it begins. A backslash continues a line.
fn statements(text: &str) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    let mut lines = (1..).zip(lines(text).map(|line| line.split('#').next().unwrap_or_default().trim()));
    std::iter::from_fn(move || {
        let (number, first) = lines.next()?;
        let mut statement = Cow::from(first);
        while statement.ends_with('\\') {
            let joined = statement.to_mut();
            joined.truncate(joined.trim_end_matches('\\').len());
            joined.extend([" ", lines.next().map_or("", |(_, line)| line)]);
        }
        Some((number, statement))
    })
}

fn read_vertices(text: &str) -> Result<Vec<[f32; 3]>, LevelError> {
    let mut vertices = Vec::new();
    for (line, statement) in statements(text) {
        let mut words = statement.split_whitespace();
        match words.next().map(str::as_bytes).unwrap_or_default() {
            b"v" | b"V" => match [(); 3].map(|()| words.next()?.parse().ok()) {
                [Some(x), Some(y), Some(z)] => vertices.push([x, y, z]),
                _ => return Err(syntax_error(text, line, VERTEX)),
            },
            [b'v' | b'V', b',' | b';', ..] => return Err(syntax_error(text, line, VERTEX)),
            [b'f' | b'F', b',' | b';', ..] => return Err(syntax_error(text, line, FACE)),
            _ => {}
        }
    }
    Ok(vertices)
}

/// A face's vertices, counted from 0. A negative number counts back from the last vertex before the face.
fn read_face<'a>(
    words: impl Iterator<Item = &'a str>,
    vertices_so_far: i64,
    vertex_count: usize,
) -> Result<Vec<u32>, &'static str> {
    let mut face = Vec::new();
    for word in words {
        let number = word.split('/').next().and_then(|number| number.parse::<i64>().ok());
        let number = number.filter(|number| *number != 0).ok_or(FACE)?;
        let index = if number < 0 { vertices_so_far + number } else { number - 1 };
        face.push(u32::try_from(index).ok().filter(|index| (*index as usize) < vertex_count).ok_or(INDEX)?);
        if face.len() > MAX_CORNERS {
            return Err(CORNERS);
        }
    }
    if face.len() < 3 { Err(FACE) } else { Ok(face) }
}

/// Returns `None` if the face is concave and has too many corners.
fn add_face(mesh: &mut Mesh, face: &[u32]) -> Option<()> {
    if let &[a, b, c] = face {
        mesh.triangles.push([a, b, c]);
        return Some(());
    }
    let corners: Vec<DVec3> =
        face.iter().map(|index| Vec3::from(mesh.vertices[*index as usize]).into()).collect();
    let pieces = polygon::triangulate(&corners)?;
    mesh.triangles.extend(pieces.into_iter().map(|piece| piece.map(|corner| face[corner])));
    Some(())
}
