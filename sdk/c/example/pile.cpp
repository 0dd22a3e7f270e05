// Drops a pile of boxes, and has a worker simulate it. With `fogline dev --api-key KEY` running: pile URL KEY [SECONDS]

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "session.hpp"

namespace {

void spawn_box(FoglineHandle group, FoglineVec3 size, FoglineVec3 position, FoglineBodyKind kind) {
    Handle shape;
    check(fogline_shape_box(&size, &shape.raw));
    auto body = sized<FoglineBody>();
    check(fogline_body_init(&body, shape.raw));
    body.kind = kind;
    body.motion.pose.position = position;
    check(fogline_physics_spawn(group, &body, nullptr));
}

void play(const char *url, const char *key, double seconds) {
    Session session(url, key);
    Handle pile;

    // Left to itself, a group only leaves a game that is too slow.
    auto group = sized<FoglineGroupConfig>();
    group.pin = FOGLINE_PIN_REMOTE;
    check(fogline_session_add_physics(session.handle(), "pile", &group, &pile.raw));
    spawn_box(pile.raw, {100, 1, 100}, {0, -0.5f, 0}, FOGLINE_BODY_KIND_STATIC);
    std::vector<FoglineObjectPose> poses(201);
    for (int at = 0; at < 200; at++) {
        spawn_box(pile.raw, {1, 1, 1}, {at % 5 * 1.1f, 1 + at / 25 * 1.5f, at / 5 % 5 * 1.1f}, FOGLINE_BODY_KIND_DYNAMIC);
    }

    float top = 0;
    while (seconds > 0) {
        seconds -= session.frame();
        size_t count = 0;
        check(fogline_poses(pile.raw, poses.data(), poses.size(), &count));
        top = 0;
        for (size_t at = 0; at < std::min(count, poses.size()); at++) top = std::max(top, poses[at].pose.position.y);
    }
    std::cout << "the highest box is at " << top << " m\n";
}

}  // namespace

int main(int count, char **arguments) try {
    if (count < 3) throw std::runtime_error("usage: pile URL KEY [SECONDS]");
    play(arguments[1], arguments[2], count > 3 ? std::stod(arguments[3]) : 5);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
