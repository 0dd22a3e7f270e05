// Keeps a score on a worker, says so, and loses no point when that worker is killed.

#include "game.h"

static FoglineHandle session, group;
static uint32_t factor = 2;
// The total that each pass must give, and the passes that have begun and come out.
static uint64_t totals[20000], begun, heard;

static void frame(void) {
    uint64_t pass, total;
    if (fogline_components_is_ready(group) == FOGLINE_RESULT_OK) {
        uint32_t points[] = {(uint32_t)begun, 7};
        OK(fogline_components_send(group, "points", &points[0], sizeof points[0]));
        OK(fogline_components_send(group, "points", &points[1], sizeof points[1]));
        OK(fogline_components_begin(group, &pass));
        CHECK(pass == ++begun);
        totals[pass] = totals[pass - 1] + factor * (points[0] + points[1]);
    } else {
        GIVES(NONE, fogline_components_begin(group, &pass));
    }
    play(session);
    while (fogline_components_next_output(group, &pass) == FOGLINE_RESULT_OK) {
        size_t bytes;
        OK(fogline_components_read(group, "shown", &total, sizeof total, &bytes));
        CHECK(pass == ++heard && bytes == sizeof total && total == totals[pass]);
    }
}

static void passes(uint64_t count) {
    for (uint64_t end = begun + count; heard < end;) frame();
}

static FoglineComponentStatus status(const char *component) {
    FoglineComponentStatus status = {.size = sizeof status};
    OK(fogline_components_status(group, component, &status));
    return status;
}

static FoglineHandle graph(void) {
    FoglineHandle graph, module = rules();
    FoglineComponentConfig score = {
        .size = sizeof score, .name = "score", .wasm_module = module, .side = FOGLINE_SIDE_WORKER,
        .reads = (const char *[]){"points", "factor"}, .read_count = 2, .writes = (const char *[]){"total"}, .write_count = 1,
    };
    FoglineComponentConfig show = {
        .size = sizeof show, .name = "show", .function = "copy", .wasm_module = module, .is_stateless = true,
        .reads = score.writes, .read_count = 1, .writes = (const char *[]){"shown"}, .write_count = 1,
    };
    OK(fogline_graph_new(&graph));
    OK(fogline_graph_add_input(graph, "points"));
    OK(fogline_graph_add_value(graph, "factor", &factor, sizeof factor));
    OK(fogline_graph_add_component(graph, &score));
    OK(fogline_graph_add_component(graph, &show));
    OK(fogline_graph_add_output(graph, "shown"));
    OK(fogline_graph_set_latency_limit(graph, 1));
    OK(fogline_release(module));
    return graph;
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    FoglineHandle declared = graph();
    FoglineConfig config = offline();
    config.gateway_url = arguments[1];
    config.api_key = arguments[2];
    config.transport = FOGLINE_TRANSPORT_QUIC;
    session = start(config);
    OK(fogline_session_add_components(session, "rules", NULL, declared, &group));
    OK(fogline_release(declared));

    for (FoglineSide side = FOGLINE_SIDE_DEVICE; side <= FOGLINE_SIDE_WORKER; side++) {
        OK(fogline_components_place(group, "show", side));
        factor += 3;
        OK(fogline_components_set(group, "factor", &factor, sizeof factor));
        do passes(20);
        while (status("score").side != FOGLINE_SIDE_WORKER || status("show").side != side);
    }
    CHECK(status("score").cost > 0 && status("score").written_bytes > 0);
    puts("offloaded");
    fflush(stdout);

    while (status("score").side != FOGLINE_SIDE_DEVICE) frame();
    passes(20);
    OK(fogline_release(session));
    puts("passed");
}
