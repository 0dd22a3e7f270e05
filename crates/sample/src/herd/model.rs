//! Reads a skinned, animated model from glTF, into what the herd's components take.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use glam::{Mat4, Quat, Vec3};
use gltf::{Animation, Node, accessor::DataType, accessor::Dimensions};

use super::{clips::Clip, container::Container};

const MAX_BONES: usize = 256;
const MAX_VERTICES: usize = 50_000;
const MAX_CLIPS: usize = 8;
/// The poses that are stored for each clip. The guest's `sample` component expects this number.
const POSES: usize = 32;
/// A bone with no children is a foot if it rests this near the ground, in lengths of the model.
const FOOT_HEIGHT: f32 = 0.1;

/// A model as the guest reads it, scaled to be one unit long. `skeleton`, `clips` and `mesh` are arrays of the guest's
/// `Bone`, `Similarity` and `Vertex`.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub(super) skeleton: Vec<u8>,
    pub(super) clips: Vec<u8>,
    pub(super) mesh: Vec<u8>,
    pub bones: usize,
    pub vertices: usize,
}

struct Vertex {
    position: Vec3,
    joints: [u16; 4],
    weights: [f32; 4],
}

/// Appends a transform as the guest's `Similarity`: a rotation, a translation in lengths of `unit`, and one scale.
fn put_similarity(
    out: &mut Vec<u8>,
    (scale, rotation, translation): (Vec3, Quat, Vec3),
    unit: f32,
) -> Result<()> {
    let parts = [&rotation.normalize().to_array()[..], &(translation / unit).to_array(), &[scale.x]].concat();
    ensure!(
        parts.iter().all(|part| part.abs() < 6e4),
        "a bone's place is not a finite number, or is far out of scale"
    );
    ensure!(scale.abs_diff_eq(Vec3::splat(scale.x), 0.01 * scale.x.abs()), "a bone is scaled unevenly");
    out.extend(parts.into_iter().flat_map(f32::to_le_bytes));
    Ok(())
}

/// The skin's joints and all their ancestors. Each comes after its parent, and has that parent's index in the list.
fn bones<'a>(document: &'a gltf::Document, joints: &[Node<'a>]) -> Result<Vec<(Node<'a>, Option<usize>)>> {
    let children =
        document.nodes().flat_map(|node| node.children().map(move |child| (child.index(), node.clone())));
    let parents: HashMap<_, _> = children.collect();
    let mut bones: Vec<(Node<'a>, _)> = Vec::new();
    for joint in joints {
        let line = std::iter::successors(Some(joint), |node| parents.get(&node.index())).take(MAX_BONES + 1);
        let line: Vec<_> = line.collect();
        let mut parent = None;
        ensure!(line.len() <= MAX_BONES, "its nodes form a loop, or are over {MAX_BONES} deep");
        for node in line.into_iter().rev() {
            let known = bones.iter().position(|(bone, _)| bone.index() == node.index());
            if known.is_none() {
                bones.push((node.clone(), parent));
            }
            parent = known.or(Some(bones.len() - 1));
        }
        ensure!(bones.len() <= MAX_BONES, "it has over {MAX_BONES} bones");
    }
    Ok(bones)
}

fn vertices(container: &Container, mesh: &gltf::Mesh<'_>) -> Result<Vec<Vertex>> {
    use gltf::Semantic::{Joints, Positions, Weights};
    let mut vertices = Vec::new();
    for primitive in mesh.primitives() {
        let needs = [
            (Positions, Dimensions::Vec3, &[DataType::F32][..]),
            (Joints(0), Dimensions::Vec4, &[DataType::U8, DataType::U16]),
            (Weights(0), Dimensions::Vec4, &[DataType::U8, DataType::U16, DataType::F32]),
        ];
        for (semantic, dimensions, types) in needs {
            let accessor = primitive
                .get(&semantic)
                .with_context(|| format!("its mesh has no {}", semantic.to_string()))?;
            container.check(&accessor, dimensions, types)?;
            ensure!(vertices.len() + accessor.count() <= MAX_VERTICES, "it has over {MAX_VERTICES} vertices");
        }
        let reader = primitive.reader(|buffer| container.buffer(&buffer));
        let positions = reader.read_positions();
        let joints = reader.read_joints(0);
        let weights = reader.read_weights(0);
        let ((positions, joints), weights) =
            positions.zip(joints).zip(weights).context("its mesh cannot be read")?;
        let joints = joints.into_u16();
        let weights = weights.into_f32();
        ensure!(
            [joints.len(), weights.len()] == [positions.len(); 2],
            "its mesh's attributes differ in length"
        );
        let read = positions.zip(joints).zip(weights);
        vertices.extend(read.map(|((position, joints), weights)| Vertex {
            position: position.into(),
            joints,
            weights,
        }));
    }
    Ok(vertices)
}

impl Model {
    /// Takes a `.glb`, or a `.gltf` with its buffers in it or beside it.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&fogline_tools::files::read(path)?, path.parent());
        read().with_context(|| format!("cannot read the model {}", path.display()))
    }

    pub fn built_in() -> Result<Self> {
        Self::parse(super::BUILT_IN_MODEL, None)
    }

    pub fn parse(file: &[u8], folder: Option<&Path>) -> Result<Self> {
        let container = Container::open(file, folder)?;
        let document = &container.document;
        let Some((skin, mesh)) = document.nodes().find_map(|node| node.skin().zip(node.mesh())) else {
            bail!("it has no mesh with a skin");
        };
        let joints: Vec<_> = skin.joints().collect();
        let bones = bones(document, &joints)?;
        let vertices = vertices(&container, &mesh)?;
        if let Some(binds) = skin.inverse_bind_matrices() {
            container.check(&binds, Dimensions::Mat4, &[DataType::F32])?;
        }
        let binds = skin.reader(|buffer| container.buffer(&buffer)).read_inverse_bind_matrices();
        let binds: Vec<_> = binds.into_iter().flatten().map(|bind| Mat4::from_cols_array_2d(&bind)).collect();
        let corner =
            |pick: fn(Vec3, Vec3) -> Vec3| vertices.iter().map(|vertex| vertex.position).reduce(pick);
        let unit = corner(Vec3::max)
            .zip(corner(Vec3::min))
            .map_or(0.0, |(most, least)| (most - least).max_element());
        let is_sound = |vertex: &Vertex| {
            vertex.position.is_finite() && vertex.weights.iter().all(|share| share.is_finite())
        };
        ensure!(
            unit > 0.0 && vertices.iter().all(is_sound),
            "its mesh has no size, or a number that is not finite"
        );

        let mut model = Self {
            skeleton: Vec::new(),
            clips: Vec::new(),
            mesh: Vec::new(),
            bones: bones.len(),
            vertices: vertices.len(),
        };
        let mut rests: Vec<Mat4> = Vec::new();
        for (node, parent) in &bones {
            let bind = joints
                .iter()
                .position(|joint| joint.index() == node.index())
                .and_then(|joint| binds.get(joint));
            put_similarity(
                &mut model.skeleton,
                bind.unwrap_or(&Mat4::IDENTITY).to_scale_rotation_translation(),
                unit,
            )?;
            let rest = parent.map_or(Mat4::IDENTITY, |parent| rests[parent])
                * Mat4::from_cols_array_2d(&node.transform().matrix());
            let is_foot = node.children().len() == 0 && rest.w_axis.y < FOOT_HEIGHT * unit;
            model.skeleton.extend(
                [parent.map_or(-1, |parent| parent as i32), is_foot.into()].map(i32::to_le_bytes).concat(),
            );
            rests.push(rest);
        }
        ensure!(document.animations().len() > 0, "it has no animation");
        for animation in document.animations().take(MAX_CLIPS) {
            model
                .add_clip(&container, &animation, &bones, unit)
                .with_context(|| format!("animation {}", animation.index()))?;
        }
        let bone_of = |joint: &Node<'_>| bones.iter().position(|(bone, _)| bone.index() == joint.index());
        let bone_of: Vec<_> = joints.iter().filter_map(bone_of).collect();
        for Vertex { position, joints, weights } in vertices {
            model.mesh.extend((position / unit).to_array().map(f32::to_le_bytes).concat());
            for joint in joints {
                let bone = bone_of
                    .get(usize::from(joint))
                    .with_context(|| format!("its skin has no joint {joint}"))?;
                model.mesh.extend((*bone as u32).to_le_bytes());
            }
            model.mesh.extend(weights.map(f32::to_le_bytes).concat());
        }
        Ok(model)
    }

    fn add_clip(
        &mut self,
        container: &Container,
        animation: &Animation<'_>,
        bones: &[(Node<'_>, Option<usize>)],
        unit: f32,
    ) -> Result<()> {
        let clip =
            Clip::read(container, animation, |node| bones.iter().any(|(bone, _)| bone.index() == node))?;
        for pose in 0..POSES {
            for (node, _) in bones {
                put_similarity(&mut self.clips, clip.at(node, pose as f32 / POSES as f32), unit)?;
            }
        }
        Ok(())
    }
}
