// What the test programs share. Include it first.

#define _XOPEN_SOURCE 700
#include <time.h>

#include "check.h"

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// One frame in real time. A program that is still running after three minutes has failed.
static inline void play(FoglineHandle session) {
    static double started, last;
    if (started == 0) started = last = now();
    nanosleep(&(struct timespec){.tv_nsec = 15000000}, NULL);
    double before = last;
    last = now();
    CHECK(last - started < 180);
    OK(fogline_session_frame(session, last - before, -1));
}

static inline FoglineConfig offline(void) {
    FoglineConfig config = {.size = sizeof config};
    OK(fogline_config_init(&config));
    return config;
}

static inline FoglineHandle start(FoglineConfig config) {
    FoglineHandle session;
    OK(fogline_session_start(&config, &session));
    return session;
}

// rules.wat, which has been compiled into the working folder.
static inline FoglineHandle rules(void) {
    static uint8_t wasm[4096];
    FILE *file = fopen("rules.wasm", "rb");
    CHECK(file);
    FoglineHandle module;
    OK(fogline_module_new(wasm, fread(wasm, 1, sizeof wasm, file), &module));
    fclose(file);
    return module;
}
