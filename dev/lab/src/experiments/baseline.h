// What the programs that Fogline is compared with have in common. See baseline.rs.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

inline void need(bool holds, const char* what) {
    if (!holds) {
        std::fprintf(stderr, "it could not %s\n", what);
        std::exit(1);
    }
}

inline float number() {
    float value = 0;
    need(std::scanf("%f", &value) == 1, "read its input");
    return value;
}

inline std::vector<float> numbers() {
    std::vector<float> all(static_cast<size_t>(number()));
    for (float& value : all) value = number();
    return all;
}

inline double cpuSeconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}
