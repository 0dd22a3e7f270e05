//! Bodies as C structs, and their conversion to and from the SDK's types.

use std::mem::MaybeUninit;

use fogline_sdk::{Axes, Body, BodyKind, Collider, Inertia, Quat, Shape, Vec3};

use crate::{
    colliders::{FoglineCollider, FoglineCombine},
    handles::FoglineHandle,
    math::{FoglineId, FoglineMotion, FoglinePose, FoglineQuat, FoglineVec3, id},
    memory::{Out, Versioned, read_enum, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, NONE, call},
    physics,
};

/// What moves a body.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineBodyKind {
    /// Forces and contacts.
    Dynamic,
    /// The game. It pushes dynamic bodies, and nothing pushes it.
    Kinematic,
    /// Nothing but a teleport.
    Static,
}

impl FoglineBodyKind {
    pub(crate) fn of(kind: BodyKind) -> Self {
        match kind {
            BodyKind::Dynamic => Self::Dynamic,
            BodyKind::Kinematic => Self::Kinematic,
            BodyKind::Static => Self::Static,
        }
    }

    pub(crate) fn kind(kind: MaybeUninit<Self>) -> CallResult<BodyKind> {
        read_enum("kind", kind, &[BodyKind::Dynamic, BodyKind::Kinematic, BodyKind::Static])
    }
}

/// One bit for each way in which a body can move. Combine them with `|`.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give these")]
pub enum FoglineAxis {
    X = 1,
    Y = 2,
    Z = 4,
    AngularX = 8,
    AngularY = 16,
    AngularZ = 32,
    /// All three turns. Locking them keeps a character upright.
    Angular = 56,
}

/// A rigid body, whose shape and material are those of its first collider. Start from `fogline_body_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineBody {
    size: u32,
    kind: MaybeUninit<FoglineBodyKind>,
    /// In one that the library has filled, this is lent until the session's next body.
    shape: FoglineHandle,
    /// For the game's own use.
    tag: u64,
    /// Where it starts, and how fast.
    motion: FoglineMotion,
    mass: f32,
    friction: f32,
    /// Bounciness, from 0 to 1.
    restitution: f32,
    linear_damping: f32,
    angular_damping: f32,
    /// The collision layers that it is on, as bits.
    layers: u32,
    /// Two bodies collide if each is on a layer that the other collides with.
    collides_with: u32,
    /// Continuous collision detection, which stops a fast body passing through other moving ones.
    ccd: bool,
    /// It stays where it is until something disturbs it.
    asleep: bool,
    /// In one that the library has filled, how many more colliders it has: see `fogline_body_collider`.
    extra_colliders: u64,
    /// Where the shape is on the body. The fields from here to `force_threshold`, and `is_sensor` and `reports_touches`, are as in a collider.
    offset: FoglinePose,
    friction_combine: MaybeUninit<FoglineCombine>,
    restitution_combine: MaybeUninit<FoglineCombine>,
    density: f32,
    force_threshold: f32,
    /// In the body's own space. It counts only with `has_centre_of_mass`.
    centre_of_mass: FoglineVec3,
    /// The principal moments of inertia. 0: as its colliders give.
    inertia: FoglineVec3,
    /// The rotation from the principal axes to the body's own. 0: none.
    inertia_axes: FoglineQuat,
    /// The world's axes on which no force or contact moves it, as bits of `FoglineAxis`.
    locked_axes: u32,
    /// How much of the group's gravity acts on it. 0: all of it, unless it `ignores_gravity`.
    gravity_scale: f32,
    /// Up to 32 more of the solver's substeps, for it and all that it touches or is joined to.
    extra_substeps: u32,
    is_sensor: bool,
    reports_touches: bool,
    has_centre_of_mass: bool,
    ignores_gravity: bool,
    never_sleeps: bool,
    reserved_byte: u8,
    reserved: u16,
}

versioned!(FoglineBody, first_ended_with: asleep);

impl FoglineBody {
    pub(crate) fn of(body: &Body, kind: BodyKind, shape: FoglineHandle) -> Self {
        let Body { tag, mass, linear_damping, angular_damping, ccd, asleep, extra_substeps, .. } = *body;
        let first = body.colliders().next().unwrap_or_else(|| Collider::new(body.shape.clone()));
        let FoglineCollider {
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            force_threshold,
            layers,
            collides_with,
            is_sensor,
            reports_touches,
            ..
        } = FoglineCollider::of(&first, shape);
        Self {
            size: Self::SIZE,
            kind: MaybeUninit::new(FoglineBodyKind::of(kind)),
            shape,
            tag,
            motion: body.motion.into(),
            mass,
            friction,
            restitution,
            linear_damping,
            angular_damping,
            layers,
            collides_with,
            ccd,
            asleep,
            extra_colliders: body.extra_colliders.len() as u64,
            offset,
            friction_combine,
            restitution_combine,
            density,
            force_threshold,
            centre_of_mass: body.centre_of_mass.unwrap_or_default().into(),
            inertia: body.inertia.map_or(Vec3::ZERO, |inertia| inertia.moments).into(),
            inertia_axes: body.inertia.map_or(Quat::IDENTITY, |inertia| inertia.axes).into(),
            locked_axes: body.locked.0,
            gravity_scale: body.gravity_scale,
            extra_substeps,
            is_sensor,
            reports_touches,
            has_centre_of_mass: body.centre_of_mass.is_some(),
            ignores_gravity: body.gravity_scale == 0.0,
            never_sleeps: !body.can_sleep,
            reserved_byte: 0,
            reserved: 0,
        }
    }

    fn first_collider(self) -> CallResult<Collider> {
        let Self {
            shape,
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            force_threshold,
            layers,
            collides_with,
            is_sensor,
            reports_touches,
            ..
        } = self;
        FoglineCollider {
            size: 0,
            shape,
            offset,
            friction,
            restitution,
            friction_combine,
            restitution_combine,
            density,
            force_threshold,
            layers,
            collides_with,
            is_sensor,
            reports_touches,
            reserved: 0,
            reserved_word: 0,
        }
        .collider()
    }

    pub(crate) fn body(self, extra_colliders: Vec<Collider>) -> CallResult<Body> {
        let first = self.first_collider()?;
        let mut body = Body::dynamic(first.shape.clone()).first_collider(first);
        body.kind = FoglineBodyKind::kind(self.kind)?;
        body.motion = self.motion.into();
        body.extra_colliders = extra_colliders;
        body.centre_of_mass = self.has_centre_of_mass.then_some(self.centre_of_mass.into());
        body.inertia = unless_zero(Vec3::from(self.inertia))
            .map(|moments| Inertia::new(moments, self.inertia_axes.or_identity()));
        Ok(body
            .tag(self.tag)
            .mass(self.mass)
            .linear_damping(self.linear_damping)
            .angular_damping(self.angular_damping)
            .ccd(self.ccd)
            .asleep(self.asleep)
            .locked(Axes(self.locked_axes))
            .gravity_scale(if self.ignores_gravity {
                0.0
            } else {
                unless_zero(self.gravity_scale).unwrap_or(1.0)
            })
            .can_sleep(!self.never_sleeps)
            .extra_substeps(self.extra_substeps))
    }
}

/// Fills a body, whose `size` is set, with the defaults: dynamic, 1 kg, at the origin, with this shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_body_init(body: *mut FoglineBody, shape: FoglineHandle) -> FoglineResult {
    call(|| {
        unsafe { Out::versioned("body", body) }?.set(FoglineBody::of(
            &Body::dynamic(Shape::sphere(1.0)),
            BodyKind::Dynamic,
            shape,
        ))
    })
}

/// How a dynamic body answers a force.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineMassProperties {
    size: u32,
    mass: f32,
    /// In the body's own space.
    centre: FoglineVec3,
    /// The principal moments of inertia.
    inertia: FoglineVec3,
    /// The rotation from the principal axes to the body's own.
    inertia_axes: FoglineQuat,
}

versioned!(FoglineMassProperties, first_ended_with: inertia_axes);

/// The mass properties that a body has while it is dynamic. It gives NONE if there is no such body.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_mass_properties(
    group: FoglineHandle,
    object: FoglineId,
    properties: *mut FoglineMassProperties,
) -> FoglineResult {
    physics::with(group, |physics| {
        let out = unsafe { Out::versioned("properties", properties) }?;
        let found = physics.mass_properties(id(object)).ok_or(NONE)?;
        out.set(FoglineMassProperties {
            size: 0,
            mass: found.mass,
            centre: found.centre.into(),
            inertia: found.inertia.moments.into(),
            inertia_axes: found.inertia.axes.into(),
        })
    })
}
