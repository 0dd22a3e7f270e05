//! Bodies and joints as C structs, and their conversion to and from the SDK's types.

use std::mem::MaybeUninit;

use fogline_sdk::{Body, BodyKind, Joint, JointKind, Layers, Shape};

use crate::{
    handles::{self, FoglineHandle},
    math::{FoglineId, FoglineMotion, FoglinePose, id},
    memory::{Out, Versioned, read_enum, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, call},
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

/// A rigid body. Start from `fogline_body_init`.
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
}

versioned!(FoglineBody, first_ended_with: asleep);

impl FoglineBody {
    pub(crate) fn of(body: &Body, kind: BodyKind, shape: FoglineHandle) -> Self {
        let Body { tag, mass, friction, restitution, linear_damping, angular_damping, ccd, asleep, .. } =
            *body;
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
            layers: body.layers.0,
            collides_with: body.collides_with.0,
            ccd,
            asleep,
        }
    }

    pub(crate) fn body(self) -> CallResult<Body> {
        let mut body =
            Body::dynamic(handles::shape(self.shape)?).tag(self.tag).mass(self.mass).friction(self.friction);
        body.kind = FoglineBodyKind::kind(self.kind)?;
        body.motion = self.motion.into();
        let damped = body
            .restitution(self.restitution)
            .linear_damping(self.linear_damping)
            .angular_damping(self.angular_damping);
        Ok(damped
            .layers(Layers(self.layers))
            .collides_with(Layers(self.collides_with))
            .ccd(self.ccd)
            .asleep(self.asleep))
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

/// What a joint leaves free.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineJointKind {
    Fixed,
    /// Turning in any direction.
    Ball,
    /// Turning about the X axis of its frames.
    Hinge,
}

/// Holds a frame on one body to a frame on another. Start from `fogline_joint_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineJoint {
    size: u32,
    kind: MaybeUninit<FoglineJointKind>,
    a: FoglineId,
    b: FoglineId,
    /// In that body's own space.
    frame_a: FoglinePose,
    frame_b: FoglinePose,
    /// It breaks above this, in newtons. 0: it does not.
    break_force: f32,
    /// The same, in newton metres.
    break_torque: f32,
}

versioned!(FoglineJoint, first_ended_with: break_torque);

impl FoglineJoint {
    pub(crate) fn of(joint: &Joint) -> Self {
        let kind = match joint.kind {
            JointKind::Ball => FoglineJointKind::Ball,
            JointKind::Hinge => FoglineJointKind::Hinge,
            _ => FoglineJointKind::Fixed,
        };
        let [a, b] = joint.bodies.map(|id| id.to_bits());
        let [frame_a, frame_b] = joint.frames.map(FoglinePose::from);
        let break_force = joint.break_force.unwrap_or(0.0);
        let break_torque = joint.break_torque.unwrap_or(0.0);
        Self {
            size: Self::SIZE,
            kind: MaybeUninit::new(kind),
            a,
            b,
            frame_a,
            frame_b,
            break_force,
            break_torque,
        }
    }

    pub(crate) fn joint(self) -> CallResult<Joint> {
        let kind = read_enum("kind", self.kind, &[JointKind::Fixed, JointKind::Ball, JointKind::Hinge])?;
        let mut joint =
            Joint::new(kind, [id(self.a), id(self.b)], [self.frame_a.into(), self.frame_b.into()]);
        joint.break_force = unless_zero(self.break_force);
        joint.break_torque = unless_zero(self.break_torque);
        Ok(joint)
    }
}

/// Fills a joint, whose `size` is set, with the defaults: fixed, between the origins of these two bodies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_joint_init(
    joint: *mut FoglineJoint,
    a: FoglineId,
    b: FoglineId,
) -> FoglineResult {
    let fixed = Joint::new(JointKind::Fixed, [id(a), id(b)], Default::default());
    call(|| unsafe { Out::versioned("joint", joint) }?.set(FoglineJoint::of(&fixed)))
}
