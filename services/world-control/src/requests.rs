//! Turning the JSON of the worlds API into entries of a world's log.

use bytes::Bytes;
use fogline_physics::Level;
use fogline_platform::{
    unix_ms,
    worlds::{NewWorld, WorldBody, WorldCommand, WorldError},
};
use fogline_protocol::{
    Malformed, Name,
    physics::{self, Vector, command::RadialImpulse, put_vector},
    world::{Growth, Guest, Order, Orders, Push, Rules, WorldSpec, order, push},
};
use fogline_simulation::{Asset, Assets, refused::require};
use fogline_world::rules::MAX_ORDERS;

use crate::bodies::{body, joint};

const MAX_NAME_BYTES: usize = 128;
/// The most triangles in one request's meshes.
const MAX_TRIANGLES: usize = 1 << 20;
/// The most memory that one takes, which is while its mesh is being built.
const TRIANGLE_BYTES: usize = 300;

/// The memory that is needed to convert and check the meshes of `bodies`.
pub(crate) fn mesh_memory<'a>(bodies: impl Iterator<Item = &'a WorldBody>) -> Result<usize, WorldError> {
    let triangles: usize = bodies.map(WorldBody::triangles).sum();
    if triangles > MAX_TRIANGLES {
        let detail = format!("the meshes have about {triangles} triangles, and the limit is {MAX_TRIANGLES}");
        return Err(WorldError::TooLarge(detail));
    }
    Ok(triangles * TRIANGLE_BYTES)
}

pub(crate) fn spawned(commands: &[WorldCommand]) -> impl Iterator<Item = &WorldBody> {
    commands.iter().filter_map(|it| if let WorldCommand::Spawn { body, .. } = it { Some(body) } else { None })
}

/// The bytes of each mesh. They are sorted, so that a repeated request has the same hash.
fn stored(meshes: &Assets<Level>) -> Vec<Bytes> {
    let mut stored: Vec<_> = meshes.values().map(|mesh| mesh.bytes().clone()).collect();
    stored.sort();
    stored
}

pub(crate) fn spec(new: NewWorld, game: &Name) -> Result<WorldSpec, WorldError> {
    if new.name.len() > MAX_NAME_BYTES {
        return Err(WorldError::Refused(format!("name is over {MAX_NAME_BYTES} bytes")));
    }
    let mut meshes = Assets::new();
    Ok(WorldSpec {
        game: game.to_string(),
        name: new.name,
        born_unix_ms: unix_ms(),
        rules: Some(new.rules.unwrap_or_else(Rules::defaults)),
        growth: Some(new.growth.unwrap_or_else(Growth::defaults)),
        spawn_points: new.spawn_points.into_iter().filter_map(|point| put_vector(point.into())).collect(),
        objects: convert_all("objects", new.objects, |json| body(json, &mut meshes))?,
        joints: convert_all("joints", new.joints, |json| Ok(joint(json)?))?,
        props: convert_all("props", new.props, |json| body(json, &mut meshes))?,
        meshes: stored(&meshes),
    })
}

pub(crate) fn orders(commands: Vec<WorldCommand>) -> Result<Orders, WorldError> {
    if commands.len() > MAX_ORDERS {
        let detail = format!("the batch has {} commands, and the limit is {MAX_ORDERS}", commands.len());
        return Err(WorldError::TooLarge(detail));
    }
    let mut meshes = Assets::new();
    let orders = convert_all("commands", commands, |command| order(command, &mut meshes))?;
    Ok(Orders { orders, meshes: stored(&meshes) })
}

/// Converts each item. An error names the field `list`, and the index of the first item that is refused.
fn convert_all<T, U>(
    list: &str,
    items: Vec<T>,
    convert: impl FnMut(T) -> Result<U, Malformed>,
) -> Result<Vec<U>, WorldError> {
    let converted = items.into_iter().map(convert).enumerate();
    converted
        .map(|(index, item)| {
            item.map_err(|refused| WorldError::Refused(format!("{list}[{index}]: {refused}")))
        })
        .collect()
}

fn vector([x, y, z]: [f32; 3]) -> Vector {
    Vector { x, y, z }
}

fn order(command: WorldCommand, meshes: &mut Assets<Level>) -> Result<Order, Malformed> {
    let disturb =
        |id, what| order::What::Disturb(order::Disturb { id, push: Some(Push { what: Some(what) }) });
    let what = match command {
        WorldCommand::Spawn { body: json, instance, owner } => order::What::Spawn(order::Spawn {
            body: Some(body(json, meshes)?),
            instance,
            owner: owner.unwrap_or_default(),
        }),
        WorldCommand::Remove { id } => order::What::Remove(id),
        WorldCommand::Join(json) => order::What::Join(joint(json)?),
        WorldCommand::SetJoint { id, joint: json } => {
            let new = joint(json)?;
            require(!(new.a_is_index || new.b_is_index), "a joint that exists has its objects by id")?;
            order::What::SetJoint(physics::Joint { id, ..new.joint.unwrap_or_default() })
        }
        WorldCommand::Unjoin { id } => order::What::Unjoin(id),
        WorldCommand::Impulse { id, impulse, point } => disturb(
            id,
            push::What::Impulse(push::Impulse { impulse: Some(vector(impulse)), point: point.map(vector) }),
        ),
        WorldCommand::RadialImpulse { centre, radius, impulse, instance } => {
            order::What::Blast(order::Blast {
                instance,
                impulse: Some(RadialImpulse { centre: Some(vector(centre)), radius, impulse }),
            })
        }
        WorldCommand::SetVelocity { id, velocity } => disturb(id, push::What::Velocity(vector(velocity))),
        WorldCommand::Teleport { id, position } => disturb(id, push::What::Teleport(vector(position))),
        WorldCommand::Admit { session, tag, position } => {
            order::What::Admit(Guest { session, tag, position: position.map(vector) })
        }
        WorldCommand::Expel { session } => order::What::Expel(session),
        WorldCommand::SetGrowth(growth) => order::What::Grow(growth),
    };
    Ok(Order { what: Some(what) })
}
