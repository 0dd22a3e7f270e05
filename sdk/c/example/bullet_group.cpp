#include "bullet_group.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

FoglineVec3 to_fogline(const btVector3 &vector) {
    return {float(vector.x()), float(vector.y()), float(vector.z())};
}

FoglinePose to_fogline(const btTransform &transform) {
    const btQuaternion turn = transform.getRotation().normalized();
    return {to_fogline(transform.getOrigin()), {float(turn.x()), float(turn.y()), float(turn.z()), float(turn.w())}};
}

namespace {

constexpr uint32_t TICK_HZ = 60;
constexpr btScalar STEP_SECONDS = btScalar(1) / TICK_HZ;
// After a longer frame than this, the world falls behind instead of making the next frame long too.
constexpr double MAX_CATCH_UP_SECONDS = 0.25;

btVector3 to_bullet(const FoglineVec3 &vector) {
    return {vector.x, vector.y, vector.z};
}

btTransform to_bullet(const FoglinePose &pose) {
    const FoglineQuat &turn = pose.rotation;
    return btTransform(btQuaternion(turn.x, turn.y, turn.z, turn.w), to_bullet(pose.position));
}

void describe_shape(const btCollisionShape &shape, Handle &described) {
    switch (shape.getShapeType()) {
    case BOX_SHAPE_PROXYTYPE: {
        const FoglineVec3 size = to_fogline(2 * static_cast<const btBoxShape &>(shape).getHalfExtentsWithMargin());
        check(fogline_shape_box(&size, &described.raw));
        return;
    }
    case SPHERE_SHAPE_PROXYTYPE:
        check(fogline_shape_sphere(static_cast<const btSphereShape &>(shape).getRadius(), &described.raw));
        return;
    case CAPSULE_SHAPE_PROXYTYPE: {
        const auto &capsule = static_cast<const btCapsuleShape &>(shape);
        if (capsule.getUpAxis() != 1) break;
        check(fogline_shape_capsule(capsule.getHalfHeight(), capsule.getRadius(), &described.raw));
        return;
    }
    }
    throw std::invalid_argument(std::string("add a case to describe_shape for Bullet's ") + shape.getName());
}

// Bullet's damping is the share of a velocity that is lost in a second, and Fogline's is a rate of decay.
float damping_rate(btScalar share) {
    return -std::log(std::max(1 - share, SIMD_EPSILON));
}

// Bullet locks an axis with a factor of zero.
uint32_t locked_axes(const btRigidBody &body) {
    uint32_t locked = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (body.getLinearFactor()[axis] == 0) locked |= FOGLINE_AXIS_X << axis;
        if (body.getAngularFactor()[axis] == 0) locked |= FOGLINE_AXIS_ANGULAR_X << axis;
    }
    return locked;
}

FoglineBodyKind kind_of(const btRigidBody &body) {
    if (body.isKinematicObject()) return FOGLINE_BODY_KIND_KINEMATIC;
    return body.isStaticObject() ? FOGLINE_BODY_KIND_STATIC : FOGLINE_BODY_KIND_DYNAMIC;
}

// Fogline takes a body with no velocity for a sleeping one.
FoglineMotion motion_of(const btRigidBody &body) {
    FoglineMotion motion{};
    motion.pose = to_fogline(body.getWorldTransform());
    if (body.isActive()) {
        motion.linear_velocity = to_fogline(body.getLinearVelocity());
        motion.angular_velocity = to_fogline(body.getAngularVelocity());
        if (!body.isStaticOrKinematicObject()) check(fogline_motion_wake(&motion));
    }
    return motion;
}

// Bullet gives a kinematic body the velocity that takes it from its interpolation transform, so a teleport sets both.
void teleport(btRigidBody &body, const FoglinePose &pose) {
    body.setCenterOfMassTransform(to_bullet(pose));
    body.setInterpolationWorldTransform(body.getWorldTransform());
}

}  // namespace

BulletGroup::BulletGroup(const Session &session, const char *name, btDynamicsWorld &world) : world_(world) {
    auto config = sized<FoglineGroupConfig>();
    config.has_own_engine = true;
    config.tick_hz = TICK_HZ;
    check(fogline_session_add_physics(session.handle(), name, &config, &group_.raw));
    const FoglineVec3 gravity = to_fogline(world.getGravity());
    check(fogline_physics_set_gravity(group_.raw, &gravity));
}

BulletGroup::~BulletGroup() {
    empty_world();
}

void BulletGroup::add(btRigidBody &body) {
    Handle shape;
    describe_shape(*body.getCollisionShape(), shape);
    auto described = sized<FoglineBody>();
    check(fogline_body_init(&described, shape.raw));
    described.kind = kind_of(body);
    described.motion = motion_of(body);
    // Bullet multiplies the values of two bodies that touch. Unless it is told to, Fogline takes their mean.
    described.friction = body.getFriction();
    described.friction_combine = FOGLINE_COMBINE_MULTIPLY;
    described.restitution = body.getRestitution();
    described.restitution_combine = FOGLINE_COMBINE_MULTIPLY;
    if (described.kind == FOGLINE_BODY_KIND_DYNAMIC) {
        described.mass = body.getMass();
        described.inertia = to_fogline(body.getLocalInertia());
        described.linear_damping = damping_rate(body.getLinearDamping());
        described.angular_damping = damping_rate(body.getAngularDamping());
        described.locked_axes = locked_axes(body);
        described.asleep = !body.isActive();
        described.never_sleeps = body.getActivationState() == DISABLE_DEACTIVATION;
    }
    FoglineId id = FOGLINE_NO_ID;
    check(fogline_physics_spawn(group_.raw, &described, &id));
    bodies_.emplace(id, Body{&body, body.getMass(), body.getLocalInertia()});
    ids_[&body] = id;
}

void BulletGroup::add(btHingeConstraint &hinge) {
    auto joint = sized<FoglineJoint>();
    check(fogline_joint_init(&joint, id(hinge.getRigidBodyA()), id(hinge.getRigidBodyB())));
    joint.kind = FOGLINE_JOINT_KIND_HINGE;
    // Fogline's angle is the second body's turn about the X axis of the frames. Bullet's is that about Z if the first
    // frame is its reference, and otherwise about -Z.
    const btVector3 axis(0, 0, hinge.getUseReferenceFrameA() ? 1 : -1);
    const btTransform x_to_axis(shortestArcQuat(btVector3(1, 0, 0), axis));
    joint.frame_a = to_fogline(hinge.getAFrame() * x_to_axis);
    joint.frame_b = to_fogline(hinge.getBFrame() * x_to_axis);
    if (hinge.hasLimit()) {
        joint.angular_x.is_limited = true;
        joint.angular_x.min = hinge.getLowerLimit();
        joint.angular_x.max = hinge.getUpperLimit();
    }
    uint64_t joint_id = 0;
    check(fogline_physics_join(group_.raw, &joint, &joint_id));
    hinges_.emplace(joint_id, Hinge{&hinge});
}

btTransform BulletGroup::pose(const btRigidBody &body) const {
    FoglineMotion motion{};
    const bool is_on_screen = check(fogline_motion(group_.raw, id(body), &motion));
    return is_on_screen ? to_bullet(motion.pose) : body.getWorldTransform();
}

void BulletGroup::update(double elapsed) {
    follow_orders();
    if (!is_running_) return;

    const auto start = std::chrono::steady_clock::now();
    unstepped_seconds_ = std::min(unstepped_seconds_ + elapsed, MAX_CATCH_UP_SECONDS);
    for (; unstepped_seconds_ >= STEP_SECONDS; unstepped_seconds_ -= STEP_SECONDS) step();
    report_motions();
    // From this, Fogline judges what a worker would save the game.
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    check(fogline_group_spend(group_.raw, spent.count(), 0));
}

void BulletGroup::follow_orders() {
    auto order = sized<FoglineOrder>();
    auto state = sized<FoglineBody>();
    auto joint = sized<FoglineJoint>();
    while (check(fogline_physics_next_order(group_.raw, &order, &state, &joint))) {
        switch (order.kind) {
        case FOGLINE_ORDER_KIND_RESUME:
            empty_world();
            world_.setGravity(to_bullet(order.vector));
            is_running_ = true;
            break;
        case FOGLINE_ORDER_KIND_STOP:
            empty_world();
            is_running_ = false;
            break;
        case FOGLINE_ORDER_KIND_SET_GRAVITY:
            for (auto &[id, body] : bodies_) body.rigid->activate();
            world_.setGravity(to_bullet(order.vector));
            break;
        case FOGLINE_ORDER_KIND_SPAWN:
            add_to_world(bodies_.at(order.object), state);
            break;
        case FOGLINE_ORDER_KIND_REMOVE:
            remove_from_world(bodies_.at(order.object));
            break;
        case FOGLINE_ORDER_KIND_JOIN: {
            Hinge &hinge = hinges_.at(order.joint_id);
            world_.addConstraint(hinge.constraint, !joint.bodies_collide);
            hinge.is_in_world = true;
            break;
        }
        case FOGLINE_ORDER_KIND_UNJOIN:
            remove_from_world(hinges_.at(order.joint_id));
            break;
        case FOGLINE_ORDER_KIND_IMPULSE:
        case FOGLINE_ORDER_KIND_ANGULAR_IMPULSE:
        case FOGLINE_ORDER_KIND_SET_VELOCITY:
        case FOGLINE_ORDER_KIND_SET_FORCE:
        case FOGLINE_ORDER_KIND_TELEPORT:
        case FOGLINE_ORDER_KIND_MOVE_KINEMATIC:
            change_body(bodies_.at(order.object), order);
            break;
        case FOGLINE_ORDER_KIND_SET_KIND:
        case FOGLINE_ORDER_KIND_SET_BODY:
        case FOGLINE_ORDER_KIND_SET_JOINT:
        case FOGLINE_ORDER_KIND_SET_FIELD:
            // To pass over one of these would leave Bullet and a worker with different worlds.
            throw std::logic_error("add a case to follow_orders for the order " + std::to_string(order.kind));
        default:
            break;
        }
    }
}

void BulletGroup::change_body(Body &body, const FoglineOrder &order) {
    btRigidBody &rigid = *body.rigid;
    const btVector3 first = to_bullet(order.vector);
    const btVector3 second = to_bullet(order.second_vector);
    rigid.activate();
    switch (order.kind) {
    case FOGLINE_ORDER_KIND_IMPULSE:
        rigid.applyImpulse(first, order.has_point ? second - rigid.getCenterOfMassPosition() : btVector3(0, 0, 0));
        break;
    case FOGLINE_ORDER_KIND_ANGULAR_IMPULSE:
        rigid.applyTorqueImpulse(first);
        break;
    case FOGLINE_ORDER_KIND_SET_VELOCITY:
        rigid.setLinearVelocity(first);
        rigid.setAngularVelocity(second);
        break;
    case FOGLINE_ORDER_KIND_SET_FORCE:
        body.force = first;
        body.torque = second;
        break;
    case FOGLINE_ORDER_KIND_TELEPORT:
        teleport(rigid, order.pose);
        body.move.reset();
        break;
    case FOGLINE_ORDER_KIND_MOVE_KINEMATIC:
        body.move = KinematicMove{to_bullet(order.pose), btScalar(order.seconds)};
        break;
    default:
        break;
    }
}

// The body still has its shape and its material, so it needs only the kind and the motion that it has now.
void BulletGroup::add_to_world(Body &body, const FoglineBody &state) {
    btRigidBody &rigid = *body.rigid;
    const bool is_dynamic = state.kind == FOGLINE_BODY_KIND_DYNAMIC;
    const bool is_kinematic = state.kind == FOGLINE_BODY_KIND_KINEMATIC;
    rigid.setMassProps(is_dynamic ? body.mass : 0, is_dynamic ? body.inertia : btVector3(0, 0, 0));
    int flags = rigid.getCollisionFlags() & ~(btRigidBody::CF_STATIC_OBJECT | btRigidBody::CF_KINEMATIC_OBJECT);
    if (!is_dynamic) flags |= is_kinematic ? btRigidBody::CF_KINEMATIC_OBJECT : btRigidBody::CF_STATIC_OBJECT;
    rigid.setCollisionFlags(flags);

    rigid.setLinearVelocity(to_bullet(state.motion.linear_velocity));
    rigid.setAngularVelocity(to_bullet(state.motion.angular_velocity));
    teleport(rigid, state.motion.pose);
    rigid.setDeactivationTime(0);
    if (is_kinematic || state.never_sleeps) {
        rigid.forceActivationState(DISABLE_DEACTIVATION);
    } else {
        rigid.forceActivationState(state.asleep ? ISLAND_SLEEPING : ACTIVE_TAG);
    }
    world_.addRigidBody(&rigid);
}

void BulletGroup::remove_from_world(Body &body) {
    if (!body.rigid->isInWorld()) return;
    for (auto &[id, hinge] : hinges_) {
        const btHingeConstraint &constraint = *hinge.constraint;
        if (&constraint.getRigidBodyA() == body.rigid || &constraint.getRigidBodyB() == body.rigid) remove_from_world(hinge);
    }
    world_.removeRigidBody(body.rigid);
    body.force.setZero();
    body.torque.setZero();
    body.move.reset();
}

void BulletGroup::remove_from_world(Hinge &hinge) {
    if (hinge.is_in_world) world_.removeConstraint(hinge.constraint);
    hinge.is_in_world = false;
}

void BulletGroup::empty_world() {
    for (auto &[id, body] : bodies_) remove_from_world(body);
}

void BulletGroup::step() {
    for (auto &[id, body] : bodies_) {
        btRigidBody &rigid = *body.rigid;
        if (!body.force.isZero() || !body.torque.isZero()) {
            rigid.activate();
            rigid.applyCentralForce(body.force);
            rigid.applyTorque(body.torque);
        }
        if (body.move) {
            const btTransform &from = rigid.getWorldTransform();
            const btTransform &to = body.move->target;
            const btScalar share = STEP_SECONDS / std::max(body.move->seconds_left, STEP_SECONDS);
            rigid.setWorldTransform(
                btTransform(from.getRotation().slerp(to.getRotation(), share), from.getOrigin().lerp(to.getOrigin(), share)));
            body.move->seconds_left -= STEP_SECONDS;
            if (body.move->seconds_left <= 0) body.move.reset();
        }
    }
    // With no substeps, Bullet takes exactly one step of this length.
    world_.stepSimulation(STEP_SECONDS, 0);
}

void BulletGroup::report_motions() {
    std::vector<FoglineObjectMotion> motions;
    for (const auto &[id, body] : bodies_) {
        if (body.rigid->isInWorld() && !body.rigid->isStaticObject()) motions.push_back({id, motion_of(*body.rigid), 0});
    }
    check(fogline_physics_report_motions(group_.raw, motions.data(), motions.size()));
}
