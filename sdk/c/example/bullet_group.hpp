// Makes a Bullet world the engine of a Fogline physics group.
//
// The game creates and owns its Bullet bodies and hinges as usual, but adds them here instead of to its world. They are
// described to Fogline, and are in the world for as long as Fogline's orders say: all of them while the group is in the
// game, and only the near field while a worker has it.
//
// It covers boxes, spheres, upright capsules, and hinges with limits. It does not describe motors, collision filters or
// a body's own gravity, and reports no touches. Move a kinematic body with `fogline_physics_move_kinematic`, and give it no
// motion state.

#pragma once

#include <btBulletDynamicsCommon.h>

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "session.hpp"

FoglineVec3 to_fogline(const btVector3 &vector);
FoglinePose to_fogline(const btTransform &transform);

class BulletGroup {
public:
    // The world, and all that is added, must outlive the group.
    BulletGroup(const Session &session, const char *name, btDynamicsWorld &world);
    ~BulletGroup();

    // A body joins the world in the next `update`. Add a hinge after both of its bodies.
    void add(btRigidBody &body);
    void add(btHingeConstraint &hinge);

    // Give commands with these two, and not to Bullet, so that they reach a body wherever it is simulated.
    FoglineHandle handle() const { return group_.raw; }
    FoglineId id(const btRigidBody &body) const { return ids_.at(&body); }

    // Where to draw a body, wherever it is simulated.
    btTransform pose(const btRigidBody &body) const;

    // Carries out Fogline's orders, steps the world, and reports its motions. Call it after each frame of the session.
    void update(double elapsed);

private:
    struct KinematicMove {
        btTransform target;
        btScalar seconds_left;
    };

    struct Body {
        btRigidBody *rigid;
        // Bullet forgets these while the body is a ghost: a kinematic stand-in at the edge of the near field.
        btScalar mass;
        btVector3 inertia;
        // Bullet clears its forces after each step, whereas Fogline's last until they are set again.
        btVector3 force{0, 0, 0};
        btVector3 torque{0, 0, 0};
        std::optional<KinematicMove> move = std::nullopt;
    };

    struct Hinge {
        btHingeConstraint *constraint;
        bool is_in_world = false;
    };

    void follow_orders();
    void change_body(Body &body, const FoglineOrder &order);
    void add_to_world(Body &body, const FoglineBody &state);
    void remove_from_world(Body &body);
    void remove_from_world(Hinge &hinge);
    void empty_world();
    void step();
    void report_motions();

    btDynamicsWorld &world_;
    Handle group_;
    std::map<FoglineId, Body> bodies_;
    std::map<uint64_t, Hinge> hinges_;
    std::unordered_map<const btRigidBody *, FoglineId> ids_;
    bool is_running_ = false;
    double unstepped_seconds_ = 0;
};
