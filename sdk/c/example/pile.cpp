// Drops a pile of boxes, and has a worker simulate it. With `fogline dev --api-key KEY` running: pile URL KEY [SECONDS]

#include <fogline.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

// False when there was nothing to give.
bool check(FoglineResult result) {
    if (result < 0) throw std::runtime_error(fogline_last_error());
    return result == FOGLINE_RESULT_OK;
}

template <typename T>
T sized() {
    T value{};
    value.size = sizeof value;
    return value;
}

struct Handle {
    FoglineHandle raw = 0;

    Handle() = default;
    Handle(const Handle &) = delete;
    Handle &operator=(const Handle &) = delete;
    ~Handle() { fogline_release(raw); }
};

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
    auto config = sized<FoglineConfig>();
    check(fogline_config_init(&config));
    config.gateway_url = url;
    config.api_key = key;
    config.log = [](void *, FoglineLogLevel level, const char *line) {
        if (level >= FOGLINE_LOG_LEVEL_WARN) std::cerr << line << '\n';
    };
    Handle session, pile;
    check(fogline_session_start(&config, &session.raw));

    // Left to itself, a group only leaves a game that is too slow.
    auto group = sized<FoglineGroupConfig>();
    group.pin = FOGLINE_PIN_REMOTE;
    check(fogline_session_add_physics(session.raw, "pile", &group, &pile.raw));
    spawn_box(pile.raw, {100, 1, 100}, {0, -0.5f, 0}, FOGLINE_BODY_KIND_STATIC);
    std::vector<FoglineObjectPose> poses(201);
    for (int at = 0; at < 200; at++) {
        spawn_box(pile.raw, {1, 1, 1}, {at % 5 * 1.1f, 1 + at / 25 * 1.5f, at / 5 % 5 * 1.1f}, FOGLINE_BODY_KIND_DYNAMIC);
    }

    using Clock = std::chrono::steady_clock;
    float top = 0;
    for (auto last = Clock::now(); seconds > 0;) {
        std::this_thread::sleep_until(last + std::chrono::microseconds(16'667));
        const auto now = Clock::now();
        const double elapsed = std::chrono::duration<double>(now - last).count();
        last = now;
        seconds -= elapsed;
        check(fogline_session_frame(session.raw, elapsed, -1));

        for (auto event = sized<FoglineEvent>(); check(fogline_next_event(session.raw, &event));) {
            if (event.kind != FOGLINE_EVENT_KIND_MOVED) continue;
            std::cout << "the pile runs " << (event.placement == FOGLINE_PLACEMENT_LOCAL ? "in the game" : "on a worker") << '\n';
        }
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
