// Every mistake that the library can see gets a code and a message.

#include <math.h>

#include "check.h"

static FoglineHandle start(void) {
    FoglineHandle session;
    FoglineConfig config = {.size = sizeof config};
    OK(fogline_config_init(&config));
    OK(fogline_session_start(&config, &session));
    return session;
}

// every_call.h has each function of the header that can fail, with `handle` for its handles and 0 for all else.
static void every_call_fails(FoglineHandle handle) {
    FoglineResult result;
#define CALL(call) CHECK(((result = (call)) == FOGLINE_RESULT_NULL_POINTER || result == FOGLINE_RESULT_BAD_HANDLE) && *fogline_last_error());
#include "every_call.h"
}

static void sizes(FoglineHandle session) {
    struct {
        FoglineHints known;
        uint32_t later;
    } hints;
    memset(&hints, 0, sizeof hints);
    GIVES(BAD_SIZE, fogline_session_set_hints(session, &hints.known));
    hints.known.size = sizeof hints;
    OK(fogline_session_set_hints(session, &hints.known));
    hints.later = 1;
    GIVES(BAD_SIZE, fogline_session_set_hints(session, &hints.known));
}

int main(void) {
    FoglineHandle session = start(), group, shape, other;
    OK(fogline_session_add_physics(session, "pile", NULL, &group));
    OK(fogline_shape_sphere(1, &shape));
    FoglineBody body = {.size = sizeof body};
    OK(fogline_body_init(&body, shape));
    for (int at = 0; at < 3; at++) OK(fogline_physics_spawn(group, &body, NULL));
    OK(fogline_session_frame(session, 0.02, 0));
    sizes(session);

    size_t count;
    FoglineObjectPose *two = malloc(2 * sizeof *two);
    OK(fogline_poses(group, two, 2, &count));
    CHECK(count == 3 && two[0].id != two[1].id);
    GIVES(NULL_POINTER, fogline_poses(group, NULL, 2, &count));
    GIVES(NULL_POINTER, fogline_poses(group, two, 2, NULL));
    GIVES(NULL_POINTER, fogline_physics_spawn(group, NULL, NULL));
    GIVES(NULL_POINTER, fogline_session_add_physics(session, NULL, NULL, &other));
    GIVES(NULL_POINTER, fogline_session_add_physics(session, "lost", NULL, NULL));
    OK(fogline_session_add_physics(session, "lost", NULL, &other));
    GIVES(BAD_ARGUMENT, fogline_session_add_physics(session, "\xff", NULL, &other));
    GIVES(BAD_ARGUMENT, fogline_session_frame(session, NAN, 0));
    GIVES(BAD_ARGUMENT, fogline_group_pin(group, 99));
    GIVES(REFUSED, fogline_physics_set_gravity(group, &(FoglineVec3){NAN, 0, 0}));
    GIVES(REFUSED, fogline_physics_remove(group, FOGLINE_NO_ID));
    GIVES(BAD_HANDLE, fogline_session_frame(group, 0.02, 0));
    GIVES(BAD_HANDLE, fogline_ai_remove(group, two[0].id));
    GIVES(BAD_HANDLE, fogline_poses(shape, two, 2, &count));

    OK(fogline_release(shape));
    GIVES(BAD_HANDLE, fogline_physics_spawn(group, &body, NULL));
    OK(fogline_release(session));
    other = start();
    GIVES(BAD_HANDLE, fogline_poses(group, two, 2, &count));
    GIVES(BAD_HANDLE, fogline_release(session));
    FoglineHandle stale[] = {0, session, group, shape, UINT64_MAX};
    for (size_t at = 0; at < sizeof stale / sizeof *stale; at++) every_call_fails(stale[at]);
    OK(fogline_release(other));
    free(two);
    puts("passed");
}
