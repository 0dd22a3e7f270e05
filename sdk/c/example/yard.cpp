// A game on Bullet that hands its world to a worker, and takes it back. With `fogline dev --api-key KEY` running: yard URL KEY
//
// In each round, two crates are sent down a slope, a door is pushed against its limit, and the player is shoved at the
// shoulder. The game prints what it saw, which should be the same wherever the round was simulated.

#include <btBulletDynamicsCommon.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "bullet_group.hpp"
#include "session.hpp"

namespace {

const btVector3 UP(0, 1, 0);
const FoglineVec3 ZERO{0, 0, 0};

// The slope falls towards +X.
const btTransform SLOPE(btQuaternion(btVector3(0, 0, 1), btRadians(-10)), btVector3(0, 2, -20));
constexpr btScalar CRATE_SPEED = 3;
constexpr btScalar DOOR_MIN_DEGREES = -10;
constexpr btScalar DOOR_MAX_DEGREES = 70;
// Bullet counts a hinge's angle clockwise, so this torque turns the door towards its upper limit.
const FoglineVec3 DOOR_TORQUE{0, -5, 0};
const FoglineVec3 SHOVE{320, 0, 0};

constexpr double SETTLING_SECONDS = 1;
constexpr double ROUND_SECONDS = 3.5;
constexpr double MAX_MOVE_SECONDS = 20;

btTransform at(btScalar x, btScalar y, btScalar z) {
    return btTransform(btQuaternion::getIdentity(), btVector3(x, y, z));
}

// A Bullet body with its shape. It is static if it has no mass.
struct Prop {
    std::unique_ptr<btCollisionShape> shape;
    btTransform start;
    btRigidBody body;

    Prop(std::unique_ptr<btCollisionShape> its_shape, const btTransform &its_start, btScalar mass, btScalar friction)
        : shape(std::move(its_shape)), start(its_start), body(mass, nullptr, shape.get(), inertia(*shape, mass)) {
        body.setCenterOfMassTransform(start);
        body.setFriction(friction);
    }

    static btVector3 inertia(const btCollisionShape &shape, btScalar mass) {
        btVector3 moments;
        shape.calculateLocalInertia(mass, moments);
        return moments;
    }
};

std::unique_ptr<btCollisionShape> box(btScalar width, btScalar height, btScalar depth) {
    return std::make_unique<btBoxShape>(btVector3(width, height, depth) / 2);
}

// The game's physics, which is plain Bullet and knows nothing of Fogline.
struct Scene {
    btDefaultCollisionConfiguration configuration;
    btCollisionDispatcher dispatcher{&configuration};
    btDbvtBroadphase broadphase;
    btSequentialImpulseConstraintSolver solver;
    btDiscreteDynamicsWorld world{&dispatcher, &broadphase, &solver, &configuration};

    Prop ground{box(60, 1, 60), at(0, -0.5, 0), 0, 0.8};
    Prop slope{box(14, 1, 6), SLOPE * at(0, -0.5, 0), 0, 0.8};
    Prop smooth_crate{box(1, 0.5, 1), SLOPE * at(-5, 0.25, -1.5), 20, 0.4};
    Prop rough_crate{box(1, 0.5, 1), SLOPE * at(-5, 0.25, 1.5), 20, 0.9};
    Prop post{box(0.1, 2.2, 0.1), at(4.5, 1.1, 0), 0, 0.5};
    Prop door{box(1, 2, 0.1), at(5, 1.1, 0), 20, 0.5};
    Prop player{std::make_unique<btCapsuleShape>(0.3, 1.2), at(0, 0.9, 0), 80, 0.5};
    btHingeConstraint hinge{post.body, door.body, btVector3(0, 0, 0), btVector3(-0.5, 0, 0), UP, UP};

    Scene() {
        world.setGravity(-9.81 * UP);
        hinge.setLimit(btRadians(DOOR_MIN_DEGREES), btRadians(DOOR_MAX_DEGREES));
        player.body.setAngularFactor(0);
    }
};

class Game {
public:
    Game(const char *url, const char *key) : session_(url, key), group_(session_, "yard", scene_.world) {
        for (Prop *prop : {&scene_.ground, &scene_.slope, &scene_.post}) group_.add(prop->body);
        for (Prop *prop : moving_props()) group_.add(prop->body);
        group_.add(scene_.hinge);
    }

    // A real game would leave this to Fogline, which moves a group when the frame rate falls.
    void move_to(FoglinePin pin) {
        check(fogline_group_pin(group_.handle(), pin));
        auto status = sized<FoglineGroupStatus>();
        for (double seconds = 0; seconds < MAX_MOVE_SECONDS; seconds += frame()) {
            check(fogline_group_status(group_.handle(), &status));
            const bool is_local = status.placement == FOGLINE_PLACEMENT_LOCAL;
            if (!status.is_moving && is_local == (pin == FOGLINE_PIN_LOCAL)) return;
        }
        throw std::runtime_error(std::string("the yard has not moved: ") + status.reason);
    }

    // From now on Bullet keeps the player and the bodies near it, so that they have no lag on a worker.
    void control_player() { check(fogline_physics_set_controlled(group_.handle(), id(scene_.player), true)); }

    void play_round(const char *name) {
        reset();
        for (double seconds = 0; seconds < SETTLING_SECONDS;) seconds += frame();
        push();

        btScalar widest_angle = 0;
        btScalar greatest_tilt = 0;
        int most_in_bullet = 0;
        for (double seconds = 0; seconds < ROUND_SECONDS;) {
            seconds += frame();
            widest_angle = std::max(widest_angle, door_angle());
            greatest_tilt = std::max(greatest_tilt, (pose(scene_.player).getBasis() * UP).angle(UP));
            most_in_bullet = std::max(most_in_bullet, scene_.world.getNumCollisionObjects());
        }
        std::printf("%s: smooth_crate_m=%.2f rough_crate_m=%.2f door_deg=%.1f max_door_deg=%.1f player_m=%.2f "
                    "max_tilt_deg=%.1f bodies_in_bullet=%d\n",
                    name, distance_moved(scene_.smooth_crate), distance_moved(scene_.rough_crate), btDegrees(door_angle()),
                    btDegrees(widest_angle), distance_moved(scene_.player), btDegrees(greatest_tilt), most_in_bullet);
    }

private:
    double frame() {
        const double elapsed = session_.frame();
        group_.update(elapsed);
        return elapsed;
    }

    void reset() {
        for (const Prop *prop : moving_props()) {
            const FoglinePose start = to_fogline(prop->start);
            check(fogline_physics_teleport(group_.handle(), id(*prop), &start));
            check(fogline_physics_set_velocity(group_.handle(), id(*prop), &ZERO, &ZERO));
            check(fogline_physics_set_force(group_.handle(), id(*prop), &ZERO, &ZERO));
        }
    }

    void push() {
        const FoglineVec3 downhill = to_fogline(SLOPE.getBasis() * btVector3(CRATE_SPEED, 0, 0));
        for (const Prop *crate : {&scene_.smooth_crate, &scene_.rough_crate}) {
            check(fogline_physics_set_velocity(group_.handle(), id(*crate), &downhill, &ZERO));
        }
        check(fogline_physics_set_force(group_.handle(), id(scene_.door), &ZERO, &DOOR_TORQUE));
        const FoglineVec3 shoulder = to_fogline(pose(scene_.player) * btVector3(0, 0.6, 0));
        check(fogline_physics_impulse(group_.handle(), id(scene_.player), &SHOVE, &shoulder));
    }

    std::array<Prop *, 4> moving_props() { return {&scene_.smooth_crate, &scene_.rough_crate, &scene_.door, &scene_.player}; }
    FoglineId id(const Prop &prop) const { return group_.id(prop.body); }
    btTransform pose(const Prop &prop) const { return group_.pose(prop.body); }
    btScalar distance_moved(const Prop &prop) const { return pose(prop).getOrigin().distance(prop.start.getOrigin()); }
    btScalar door_angle() { return scene_.hinge.getHingeAngle(pose(scene_.post), pose(scene_.door)); }

    Scene scene_;
    Session session_;
    BulletGroup group_;
};

}  // namespace

int main(int count, char **arguments) try {
    if (count != 3) throw std::runtime_error("usage: yard URL KEY");
    Game game(arguments[1], arguments[2]);
    game.move_to(FOGLINE_PIN_LOCAL);
    game.play_round("in Bullet");
    game.move_to(FOGLINE_PIN_REMOTE);
    game.play_round("on a worker");
    game.control_player();
    game.play_round("with a near field");
    game.move_to(FOGLINE_PIN_LOCAL);
    game.play_round("back in Bullet");
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
