//! Force fields.

use std::mem::MaybeUninit;

use fogline_sdk::{Falloff, Field, FieldId, FieldKind, Layers, Vec3};

use crate::{
    handles::FoglineHandle,
    math::FoglineVec3,
    memory::{Out, read, read_enum, versioned, write_optional},
    outcome::{CallResult, FoglineResult, NONE, call},
    physics::with,
};

/// What a field does to a body, with the fields that say how.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineFieldKind {
    /// It accelerates every body by `vector`.
    Acceleration,
    /// Air of `density` moves at the velocity `vector`.
    Wind,
    /// It accelerates the bodies within `radius` towards the point `vector`, by `acceleration` and its `falloff`.
    Attraction,
    /// Water of `density` fills the bounds, and flows at the velocity `vector` with its `drag`.
    Water,
}

impl FoglineFieldKind {
    const ALL: [Self; 4] = [Self::Acceleration, Self::Wind, Self::Attraction, Self::Water];
}

/// How an attraction weakens with distance.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineFalloff {
    None,
    /// Evenly, to nothing at the radius.
    Linear,
    /// By the square of the distance in metres, beyond the first metre.
    InverseSquare,
}

/// A force on every dynamic body in a region. Start from `fogline_field_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineField {
    size: u32,
    kind: MaybeUninit<FoglineFieldKind>,
    vector: FoglineVec3,
    /// In kilograms a cubic metre.
    density: f32,
    /// The share of its speed through the water that a body of the water's density loses in a second, roughly.
    drag: f32,
    radius: f32,
    /// Below zero, it repels.
    acceleration: f32,
    falloff: MaybeUninit<FoglineFalloff>,
    /// The corners of the box in which it acts. If both are zero, it acts everywhere.
    min: FoglineVec3,
    max: FoglineVec3,
    /// It acts on the bodies that have a collider on one of these layers.
    layers: u32,
}

versioned!(FoglineField, first_ended_with: layers);

impl FoglineField {
    fn of(field: &Field) -> Self {
        let [min, max] = field.bounds.unwrap_or_default().map(FoglineVec3::from);
        let of = |kind, vector: Vec3| Self {
            size: 0,
            kind: MaybeUninit::new(kind),
            vector: vector.into(),
            density: 0.0,
            drag: 0.0,
            radius: 0.0,
            acceleration: 0.0,
            falloff: MaybeUninit::new(FoglineFalloff::None),
            min,
            max,
            layers: field.layers.0,
        };
        match field.kind {
            FieldKind::Acceleration(acceleration) => of(FoglineFieldKind::Acceleration, acceleration),
            FieldKind::Wind { velocity, density } => Self { density, ..of(FoglineFieldKind::Wind, velocity) },
            FieldKind::Water { density, current, drag } => {
                Self { density, drag, ..of(FoglineFieldKind::Water, current) }
            }
            FieldKind::Attraction { centre, radius, acceleration, falloff } => {
                let falloff = MaybeUninit::new(match falloff {
                    Falloff::Linear => FoglineFalloff::Linear,
                    Falloff::InverseSquare => FoglineFalloff::InverseSquare,
                    _ => FoglineFalloff::None,
                });
                Self { radius, acceleration, falloff, ..of(FoglineFieldKind::Attraction, centre) }
            }
            _ => of(FoglineFieldKind::Acceleration, Vec3::ZERO),
        }
    }

    fn field(self) -> CallResult<Field> {
        let Self { density, drag, radius, acceleration, .. } = self;
        let vector = self.vector.into();
        let falloff =
            read_enum("falloff", self.falloff, &[Falloff::None, Falloff::Linear, Falloff::InverseSquare])?;
        let mut field = Field::new(match read_enum("kind", self.kind, &FoglineFieldKind::ALL)? {
            FoglineFieldKind::Acceleration => FieldKind::Acceleration(vector),
            FoglineFieldKind::Wind => FieldKind::Wind { velocity: vector, density },
            FoglineFieldKind::Attraction => {
                FieldKind::Attraction { centre: vector, radius, acceleration, falloff }
            }
            FoglineFieldKind::Water => FieldKind::Water { density, current: vector, drag },
        });
        field.bounds = Some([self.min.into(), self.max.into()]).filter(|bounds| *bounds != [Vec3::ZERO; 2]);
        Ok(field.layers(Layers(self.layers)))
    }
}

/// Fills a field, whose `size` is set, with the defaults of a kind: still air or water of the usual density, on every layer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_field_init(
    field: *mut FoglineField,
    kind: MaybeUninit<FoglineFieldKind>,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::versioned("field", field) }?;
        out.set(FoglineField::of(&match read_enum("kind", kind, &FoglineFieldKind::ALL)? {
            FoglineFieldKind::Acceleration => Field::acceleration(Vec3::ZERO),
            FoglineFieldKind::Wind => Field::wind(Vec3::ZERO),
            FoglineFieldKind::Attraction => Field::attraction(Vec3::ZERO, 0.0, 0.0, Falloff::None),
            FoglineFieldKind::Water => Field::water(Vec3::ZERO, Vec3::ZERO),
        }))
    })
}

/// Adds a field, and wakes the bodies in it. `field_id` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_add_field(
    group: FoglineHandle,
    field: *const FoglineField,
    field_id: *mut u64,
) -> FoglineResult {
    with(group, |physics| unsafe {
        write_optional(field_id, physics.add_field(read("field", field)?.field()?)?.0)
    })
}

/// Replaces a field.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_field(
    group: FoglineHandle,
    field_id: u64,
    field: *const FoglineField,
) -> FoglineResult {
    with(
        group,
        |physics| Ok(physics.set_field(FieldId(field_id), unsafe { read("field", field) }?.field()?)?),
    )
}

/// Removes a field.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_remove_field(group: FoglineHandle, field_id: u64) -> FoglineResult {
    with(group, |physics| Ok(physics.remove_field(FieldId(field_id))?))
}

/// A field. It gives NONE once that has been removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_field(
    group: FoglineHandle,
    field_id: u64,
    field: *mut FoglineField,
) -> FoglineResult {
    with(group, |physics| {
        unsafe { Out::versioned("field", field) }?
            .set(FoglineField::of(physics.field(FieldId(field_id)).ok_or(NONE)?))
    })
}
