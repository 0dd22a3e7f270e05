// What both examples need to call Fogline from C++: errors as exceptions, handles that release themselves, and a frame loop.

#pragma once

#include <fogline.h>

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <thread>

// Throws on an error, and gives false when there was nothing to give.
inline bool check(FoglineResult result) {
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

class Session {
public:
    Session(const char *url, const char *key) {
        auto config = sized<FoglineConfig>();
        check(fogline_config_init(&config));
        config.gateway_url = url;
        config.api_key = key;
        config.log = [](void *, FoglineLogLevel level, const char *line) {
            if (level >= FOGLINE_LOG_LEVEL_WARN) std::cerr << line << '\n';
        };
        check(fogline_session_start(&config, &session_.raw));
    }

    FoglineHandle handle() const { return session_.raw; }

    // Waits for the next of 60 frames a second, advances the session, and gives the seconds since the last frame.
    double frame() {
        std::this_thread::sleep_until(last_frame_ + std::chrono::microseconds(16'667));
        const auto now = Clock::now();
        const double elapsed = std::chrono::duration<double>(now - last_frame_).count();
        last_frame_ = now;
        check(fogline_session_frame(session_.raw, elapsed, -1));

        for (auto event = sized<FoglineEvent>(); check(fogline_next_event(session_.raw, &event));) {
            if (event.kind == FOGLINE_EVENT_KIND_REJECTED) throw std::runtime_error(event.text);
            if (event.kind != FOGLINE_EVENT_KIND_MOVED) continue;
            const bool is_local = event.placement == FOGLINE_PLACEMENT_LOCAL;
            std::cout << "the " << event.name << " runs " << (is_local ? "in the game" : "on a worker") << '\n';
        }
        return elapsed;
    }

private:
    using Clock = std::chrono::steady_clock;

    Handle session_;
    Clock::time_point last_frame_ = Clock::now();
};
