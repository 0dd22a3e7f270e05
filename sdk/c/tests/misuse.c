// Every mistake that the library can see gets a code and a message.

#include "game.h"

#include <math.h>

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

static void settings(void) {
    FoglineHandle session;
    FoglineConfig config = offline();
    config.gateway_url = "http://127.0.0.1:1";
    GIVES(BAD_ARGUMENT, fogline_session_start(&config, &session));
    uint32_t moments[] = {5};
    FoglineEmulatedLink link = {
        .size = sizeof link, .down = moments, .down_count = 1, .up = moments, .up_count = 1, .pings = &(FoglinePing){0.1f, 0}, .ping_count = 1,
    };
    config = offline();
    config.emulated_link = &link;
    GIVES(BAD_ARGUMENT, fogline_session_start(&config, &session));
    FoglineBakeSettings bake = {.size = sizeof bake};
    OK(fogline_bake_settings_init(&bake));
    bake.cell_size = 99;
    const char floor[] = "v 0 0 0\nv 0 0 9\nv 9 0 0\nf 1 2 3\n";
    GIVES(BAD_ARGUMENT, fogline_navmesh_read((const uint8_t *)floor, strlen(floor), &bake, &session));
}

// It gives the handles of a module, a graph and a group, all released.
static void components(FoglineHandle session, FoglineHandle physics, FoglineHandle released[3]) {
    FoglineHandle module = rules(), graph, group;
    GIVES(BAD_FILE, fogline_module_new((const uint8_t *)"not wasm", 8, &graph));
    OK(fogline_graph_new(&graph));
    const char *reads[] = {NULL};
    FoglineComponentConfig copy = {
        .size = sizeof copy, .name = "copy", .wasm_module = graph, .reads = reads, .read_count = 1, .writes = (const char *[]){"out"}, .write_count = 1,
    };
    GIVES(BAD_HANDLE, fogline_graph_add_component(graph, &copy));
    copy.wasm_module = module;
    GIVES(NULL_POINTER, fogline_graph_add_component(graph, &copy));
    reads[0] = "in";
    GIVES(BAD_HANDLE, fogline_graph_add_component(module, &copy));
    OK(fogline_graph_add_component(graph, &copy));
    OK(fogline_graph_add_output(graph, "out"));
    GIVES(BAD_ARGUMENT, fogline_graph_set_latency_limit(graph, -1));
    GIVES(BAD_ARGUMENT, fogline_session_add_components(session, "copier", NULL, graph, &group));
    CHECK(strstr(fogline_last_error(), "reads \"in\", which nothing writes"));
    OK(fogline_graph_add_value(graph, "in", NULL, 0));
    OK(fogline_session_add_components(session, "copier", NULL, graph, &group));

    size_t bytes;
    char *three = malloc(3);
    GIVES(NONE, fogline_components_read(group, "out", three, 3, &bytes));
    CHECK(bytes == 0);
    char *huge = calloc(5, 1 << 20);
    GIVES(REFUSED, fogline_components_set(group, "in", huge, 5 << 20));
    CHECK(fogline_last_cause() == FOGLINE_CAUSE_TOO_LARGE);
    free(huge);
    GIVES(NULL_POINTER, fogline_components_set(group, "in", NULL, 5));
    GIVES(REFUSED, fogline_components_send(group, "in", "hello", 5));
    GIVES(BAD_HANDLE, fogline_components_set(physics, "in", "hello", 5));
    GIVES(BAD_ARGUMENT, fogline_components_place(group, "copy", 3));
    GIVES(REFUSED, fogline_components_status(group, "paste", &(FoglineComponentStatus){.size = sizeof(FoglineComponentStatus)}));
    OK(fogline_components_set(group, "in", "hello", 5));
    OK(fogline_components_begin(group, NULL));
    OK(fogline_session_frame(session, 0.02, 0));
    OK(fogline_components_next_output(group, NULL));
    GIVES(NONE, fogline_components_next_output(group, NULL));
    OK(fogline_components_read(group, "out", three, 3, &bytes));
    CHECK(bytes == 5 && memcmp(three, "hel", 3) == 0);
    GIVES(NULL_POINTER, fogline_components_read(group, "out", NULL, 3, &bytes));
    GIVES(REFUSED, fogline_components_read(group, "in", three, 3, &bytes));
    free(three);
    OK(fogline_release(released[0] = module));
    OK(fogline_release(released[1] = graph));
    OK(fogline_release(released[2] = group));
}

int main(void) {
    FoglineHandle session = start(offline()), group, shape, other;
    OK(fogline_session_add_physics(session, "pile", NULL, &group));
    OK(fogline_shape_sphere(1, &shape));
    FoglineBody body = {.size = sizeof body};
    OK(fogline_body_init(&body, shape));
    for (int at = 0; at < 3; at++) OK(fogline_physics_spawn(group, &body, NULL));
    OK(fogline_session_frame(session, 0.02, 0));
    sizes(session);
    settings();
    FoglineHandle stale[] = {0, 0, 0, 0, session, group, shape, UINT64_MAX};
    components(session, group, stale);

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
    CHECK(fogline_last_cause() == FOGLINE_CAUSE_NOT_FINITE);
    GIVES(REFUSED, fogline_physics_remove(group, FOGLINE_NO_ID));
    CHECK(fogline_last_cause() == FOGLINE_CAUSE_UNKNOWN_OBJECT);
    GIVES(BAD_HANDLE, fogline_session_frame(group, 0.02, 0));
    CHECK(fogline_last_cause() == FOGLINE_CAUSE_OTHER);
    GIVES(BAD_HANDLE, fogline_ai_remove(group, two[0].id));
    GIVES(BAD_HANDLE, fogline_poses(shape, two, 2, &count));

    OK(fogline_release(shape));
    GIVES(BAD_HANDLE, fogline_physics_spawn(group, &body, NULL));
    OK(fogline_release(session));
    other = start(offline());
    GIVES(BAD_HANDLE, fogline_poses(group, two, 2, &count));
    GIVES(BAD_HANDLE, fogline_release(session));
    for (size_t at = 0; at < sizeof stale / sizeof *stale; at++) every_call_fails(stale[at]);
    OK(fogline_release(other));
    free(two);
    puts("passed");
}
