//! The message for a force field.

use fogline_protocol::{
    Malformed,
    physics::{
        self as wire,
        field::{Attraction, Bounds, Kind, Water, Wind},
        put_vector, vector,
    },
};

use crate::{Falloff, Field, FieldId, FieldKind, Layers};

/// The falloffs, each at the index that is its number in a message.
const FALLOFFS: [Falloff; 3] = [Falloff::None, Falloff::Linear, Falloff::InverseSquare];

pub(super) fn put_field(id: FieldId, field: &Field) -> wire::Field {
    let kind = match field.kind {
        FieldKind::Acceleration(acceleration) => {
            Kind::Acceleration(put_vector(acceleration).unwrap_or_default())
        }
        FieldKind::Wind { velocity, density } => Kind::Wind(Wind { velocity: put_vector(velocity), density }),
        FieldKind::Attraction { centre, radius, acceleration, falloff } => Kind::Attraction(Attraction {
            centre: put_vector(centre),
            radius,
            acceleration,
            falloff: falloff as i32,
        }),
        FieldKind::Water { density, current, drag } => {
            Kind::Water(Water { density, current: put_vector(current), drag })
        }
    };
    let bounds = field.bounds.map(|[min, max]| Bounds { min: put_vector(min), max: put_vector(max) });
    wire::Field { id: id.0, bounds, layers: field.layers.0, kind: Some(kind) }
}

pub(super) fn field(message: wire::Field) -> Result<Field, Malformed> {
    let kind = match message.kind.ok_or(Malformed::new("an unknown kind of field"))? {
        Kind::Acceleration(acceleration) => FieldKind::Acceleration(vector(Some(acceleration))),
        Kind::Wind(Wind { velocity, density }) => FieldKind::Wind { velocity: vector(velocity), density },
        Kind::Attraction(Attraction { centre, radius, acceleration, falloff }) => {
            let falloff = *FALLOFFS.get(falloff as usize).ok_or(Malformed::new("an unknown falloff"))?;
            FieldKind::Attraction { centre: vector(centre), radius, acceleration, falloff }
        }
        Kind::Water(Water { density, current, drag }) => {
            FieldKind::Water { density, current: vector(current), drag }
        }
    };
    let bounds = message.bounds.map(|Bounds { min, max }| [min, max].map(vector));
    Ok(Field { kind, bounds, layers: Layers(message.layers) })
}
