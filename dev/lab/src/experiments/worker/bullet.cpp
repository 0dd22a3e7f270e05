// Bullet, as the peer of `fogline-lab worker`. See bullet.rs.
//
// It reads a step's seconds, the ball's radius and friction, and a list of boxes: for each, its half extents, position, mass, friction
// and damping. For each list of the ball's positions that follows, it takes a step to each and prints a line: their CPU seconds,
// and the position and speed of each box that has a mass.

#include <btBulletDynamicsCommon.h>

#include "baseline.h"

int main() {
    btDefaultCollisionConfiguration configuration;
    btCollisionDispatcher dispatcher(&configuration);
    btDbvtBroadphase broadphase;
    btSequentialImpulseConstraintSolver solver;
    btDiscreteDynamicsWorld world(&dispatcher, &broadphase, &solver, &configuration);
    world.setGravity({0, -9.81f, 0});
    world.setForceUpdateAllAabbs(false);

    const float seconds = number();
    btDefaultMotionState path;
    btRigidBody ball(0, &path, new btSphereShape(number()));
    ball.setFriction(number());
    ball.setCollisionFlags(btCollisionObject::CF_KINEMATIC_OBJECT);
    ball.setActivationState(DISABLE_DEACTIVATION);

    std::vector<btRigidBody*> boxes;
    const std::vector<float> all = numbers();
    for (const float* box = all.data(); box < all.data() + all.size(); box += 9) {
        btRigidBody::btRigidBodyConstructionInfo build(box[6], nullptr, new btBoxShape({box[0], box[1], box[2]}));
        build.m_collisionShape->calculateLocalInertia(build.m_mass, build.m_localInertia);
        build.m_startWorldTransform.setOrigin({box[3], box[4], box[5]});
        build.m_friction = box[7];
        build.m_linearDamping = box[8];
        btRigidBody* body = new btRigidBody(build);
        world.addRigidBody(body);
        if (build.m_mass > 0) boxes.push_back(body);
    }

    for (;;) {
        const std::vector<float> places = numbers();
        const double began = cpuSeconds();
        for (const float* place = places.data(); place < places.data() + places.size(); place += 3) {
            path.m_graphicsWorldTrans.setOrigin({place[0], place[1], place[2]});
            if (!ball.isInWorld()) {
                ball.setCenterOfMassTransform(path.m_graphicsWorldTrans);
                world.addRigidBody(&ball);
            }
            world.stepSimulation(seconds, 0);
        }
        std::printf("%.9g", cpuSeconds() - began);
        for (const btRigidBody* box : boxes) {
            const btVector3& at = box->getCenterOfMassPosition();
            std::printf(" %g %g %g %g", at.x(), at.y(), at.z(), box->getLinearVelocity().length());
        }
        std::printf("\n");
        std::fflush(stdout);
    }
}
