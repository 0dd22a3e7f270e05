//! A body's colliders after its first.

use std::mem::MaybeUninit;

use fogline_sdk::{Collider, Combine, Layers, Shape};

use crate::{
    handles::{self, FoglineHandle},
    math::FoglinePose,
    memory::{Out, Versioned, read_enum, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, NONE, call},
};

/// How a contact's friction or restitution follows from its two colliders' values. If their rules differ, the later one is used.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineCombine {
    Average,
    Min,
    Multiply,
    Max,
}

impl FoglineCombine {
    fn of(combine: Combine) -> MaybeUninit<Self> {
        MaybeUninit::new(match combine {
            Combine::Min => Self::Min,
            Combine::Multiply => Self::Multiply,
            Combine::Max => Self::Max,
            _ => Self::Average,
        })
    }
}

/// One shape of a body, with its own material. Start from `fogline_collider_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineCollider {
    pub(crate) size: u32,
    /// Where the shape is, in its body's space.
    pub(crate) offset: FoglinePose,
    /// In one that the library has filled, this is lent until the session's next body or collider.
    pub(crate) shape: FoglineHandle,
    pub(crate) friction: f32,
    /// Bounciness, from 0 to 1.
    pub(crate) restitution: f32,
    pub(crate) friction_combine: MaybeUninit<FoglineCombine>,
    pub(crate) restitution_combine: MaybeUninit<FoglineCombine>,
    /// In kilograms a cubic metre. 0: it takes its share of the body's `mass`.
    pub(crate) density: f32,
    /// There is an event in each step in which a collider presses on it with over this many newtons. 0: there is none.
    pub(crate) force_threshold: f32,
    /// The collision layers that it is on, as bits.
    pub(crate) layers: u32,
    /// Two colliders meet if each is on a layer that the other collides with.
    pub(crate) collides_with: u32,
    /// It stops nothing, and reports each collider that enters or leaves it.
    pub(crate) is_sensor: bool,
    /// There is an event when it begins and ends touching another collider.
    pub(crate) reports_touches: bool,
    pub(crate) reserved: u16,
    pub(crate) reserved_word: u32,
}

versioned!(FoglineCollider, first_ended_with: reserved_word);

impl FoglineCollider {
    pub(crate) fn of(collider: &Collider, shape: FoglineHandle) -> Self {
        Self {
            size: Self::SIZE,
            offset: collider.offset.into(),
            shape,
            friction: collider.friction,
            restitution: collider.restitution,
            friction_combine: FoglineCombine::of(collider.friction_combine),
            restitution_combine: FoglineCombine::of(collider.restitution_combine),
            density: collider.density.unwrap_or(0.0),
            force_threshold: collider.force_threshold.unwrap_or(0.0),
            layers: collider.layers.0,
            collides_with: collider.collides_with.0,
            is_sensor: collider.sensor,
            reports_touches: collider.reports_touches,
            reserved: 0,
            reserved_word: 0,
        }
    }

    pub(crate) fn collider(self) -> CallResult<Collider> {
        const RULES: [Combine; 4] = [Combine::Average, Combine::Min, Combine::Multiply, Combine::Max];
        let mut collider = Collider::new(handles::shape(self.shape)?)
            .offset(self.offset.or_unturned())
            .friction(self.friction)
            .restitution(self.restitution)
            .friction_combine(read_enum("friction_combine", self.friction_combine, &RULES)?)
            .restitution_combine(read_enum("restitution_combine", self.restitution_combine, &RULES)?)
            .layers(Layers(self.layers))
            .collides_with(Layers(self.collides_with))
            .sensor(self.is_sensor)
            .reports_touches(self.reports_touches);
        collider.density = unless_zero(self.density);
        collider.force_threshold = unless_zero(self.force_threshold);
        Ok(collider)
    }
}

/// Fills a collider, whose `size` is set, with the defaults: solid, at its body's origin, with this shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_collider_init(
    collider: *mut FoglineCollider,
    shape: FoglineHandle,
) -> FoglineResult {
    let plain = FoglineCollider::of(&Collider::new(Shape::sphere(1.0)), shape);
    call(|| unsafe { Out::versioned("collider", collider) }?.set(plain))
}

/// A collider of the last body that the library has filled in for this view's session. The body's own shape has the index 0.
/// It gives NONE past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_body_collider(
    view: FoglineHandle,
    index: u32,
    collider: *mut FoglineCollider,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::versioned("collider", collider) }?;
        handles::with(view, "a group, a world or a watch", |entry, _| {
            let found = entry.lent.colliders.get(index as usize).cloned().ok_or(NONE);
            Some(found.and_then(|found| out.set(FoglineCollider::of(&found, entry.lent.shape(&found.shape)))))
        })
    })
}
