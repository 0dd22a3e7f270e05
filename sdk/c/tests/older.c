// A game that was built with the header of release 0.1. Each struct is on the heap at its old size, so that
// valgrind sees any byte that the library reads or writes past it.
#include "check.h"

#define NEW(type, name) \
    type *name = calloc(1, sizeof *name); \
    name->size = sizeof *name

int main(void) {
    FoglineHandle session, group, shape;
    NEW(FoglineConfig, config);
    OK(fogline_config_init(config));
    CHECK(config->size == sizeof *config);
    OK(fogline_session_start(config, &session));
    NEW(FoglineGroupConfig, pinned);
    pinned->pin = FOGLINE_PIN_REMOTE;
    OK(fogline_session_add_physics(session, "crates", pinned, &group));
    OK(fogline_shape_sphere(0.5f, &shape));
    NEW(FoglineBody, body);
    OK(fogline_body_init(body, shape));
    OK(fogline_physics_spawn(group, body, NULL));
    for (int frame = 0; frame < 40; frame++) OK(fogline_session_frame(session, 0.1, 0.001));

    NEW(FoglineGroupStatus, status);
    OK(fogline_group_status(group, status));
    CHECK(status->size == sizeof *status && status->objects == 1 && !strcmp(status->site, ""));
    NEW(FoglineEvent, event);
    OK(fogline_next_event(session, event));
    CHECK(event->size == sizeof *event && event->kind == FOGLINE_EVENT_KIND_NO_HELP && !strcmp(event->name, "crates"));
    status->size -= 8;
    GIVES(BAD_SIZE, fogline_group_status(group, status));

    OK(fogline_release(shape));
    OK(fogline_release(session));
    free(config), free(pinned), free(body), free(status), free(event);
    puts("passed");
    return 0;
}
