//! Turning the JSON of the worlds API into entries of a world's log.

use fogline_platform::{
    unix_ms,
    worlds::{NewWorld, WorldCommand, WorldError},
};
use fogline_protocol::{
    Name,
    physics::{self, Vector, command::RadialImpulse, put_vector},
    world::{Growth, Guest, Order, Orders, Push, Rules, WorldSpec, order, push},
};
use fogline_simulation::{Refused, refused::require};
use fogline_world::rules::MAX_ORDERS;

use crate::bodies::{body, joint};

const MAX_NAME_BYTES: usize = 128;

pub(crate) fn spec(new: NewWorld, game: &Name) -> Result<WorldSpec, WorldError> {
    if new.name.len() > MAX_NAME_BYTES {
        return Err(WorldError::Refused(format!("name is over {MAX_NAME_BYTES} bytes")));
    }
    Ok(WorldSpec {
        game: game.to_string(),
        name: new.name,
        born_unix_ms: unix_ms(),
        rules: Some(new.rules.unwrap_or_else(Rules::defaults)),
        growth: Some(new.growth.unwrap_or_else(Growth::defaults)),
        spawn_points: new.spawn_points.into_iter().filter_map(|point| put_vector(point.into())).collect(),
        objects: convert_all("objects", new.objects, body)?,
        joints: convert_all("joints", new.joints, joint)?,
        props: convert_all("props", new.props, body)?,
    })
}

pub(crate) fn orders(commands: Vec<WorldCommand>) -> Result<Orders, WorldError> {
    if commands.len() > MAX_ORDERS {
        let detail = format!("the batch has {} commands, and the limit is {MAX_ORDERS}", commands.len());
        return Err(WorldError::TooLarge(detail));
    }
    Ok(Orders { orders: convert_all("commands", commands, order)? })
}

/// Converts each item. An error names the field `list`, and the index of the first item that is refused.
fn convert_all<T, U>(
    list: &str,
    items: Vec<T>,
    convert: fn(T) -> Result<U, Refused>,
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

fn order(command: WorldCommand) -> Result<Order, Refused> {
    let disturb =
        |id, what| order::What::Disturb(order::Disturb { id, push: Some(Push { what: Some(what) }) });
    let what = match command {
        WorldCommand::Spawn { body: json, instance, owner } => order::What::Spawn(order::Spawn {
            body: Some(body(json)?),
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
