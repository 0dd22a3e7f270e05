// Does to its process what game engines do, and expects the library not to mind. valgrind cannot run it, since it has only one
// floating-point mode.

#include "game.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static FoglineHandle session, module;

static FoglineHandle group_of(FoglineComponentConfig component) {
    FoglineHandle graph, group;
    component.size = sizeof component;
    component.wasm_module = module;
    component.reads = (const char *[]){"in"};
    component.writes = (const char *[]){"out"};
    component.read_count = component.write_count = 1;
    OK(fogline_graph_new(&graph));
    OK(fogline_graph_add_input(graph, "in"));
    OK(fogline_graph_add_component(graph, &component));
    OK(fogline_graph_add_output(graph, "out"));
    OK(fogline_session_add_components(session, component.name, NULL, graph, &group));
    OK(fogline_release(graph));
    return group;
}

static volatile float given[] = {1, -1, 1e-38f, 0};

static void thirds(float to[4]) {
    for (int at = 0; at < 4; at++) to[at] = given[at] / 3;
}

// How the game's own arithmetic comes out in its mode.
static float games[4];

static void check_mode(void *lines, FoglineLogLevel level, const char *line) {
    (void)level, (void)line;
    float own[4];
    thirds(own);
    CHECK(memcmp(own, games, sizeof own) == 0);
    ++*(int *)lines;
}

static void results_do_not_follow_the_games_mode(void) {
    float usual[4], out[4], own[4];
    size_t bytes;
    thirds(usual);
    fesetround(FE_TOWARDZERO);
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
    thirds(games);
    CHECK(memcmp(usual, games, sizeof usual) != 0);
    FoglineHandle group = group_of((FoglineComponentConfig){.name = "third"});
    OK(fogline_components_send(group, "in", (const void *)given, sizeof given));
    OK(fogline_components_begin(group, NULL));
    OK(fogline_session_frame(session, 0.016, 0));
    OK(fogline_components_next_output(group, NULL));
    OK(fogline_components_read(group, "out", out, sizeof out, &bytes));
    thirds(own);
    CHECK(memcmp(out, usual, sizeof out) == 0 && memcmp(own, games, sizeof own) == 0);
}

static void stops(FoglineComponentConfig component, const char *words) {
    FoglineHandle group = group_of(component);
    OK(fogline_components_begin(group, NULL));
    OK(fogline_session_frame(session, 0.016, 0));
    GIVES(STOPPED, fogline_components_is_ready(group));
    GIVES(STOPPED, fogline_components_begin(group, NULL));
    CHECK(strstr(fogline_last_error(), words));
    FoglineEvent event = {.size = sizeof event};
    do OK(fogline_next_event(session, &event));
    while (event.kind != FOGLINE_EVENT_KIND_GROUP_FAILED);
    CHECK(event.group == group && strcmp(event.name, component.name) == 0 && strstr(event.text, words));
    OK(fogline_release(group));
}

static void *job(void *nothing) {
    OK(fogline_release(rules()));
    stops((FoglineComponentConfig){.name = "descend"}, "stack");
    return nothing;
}

static void a_job_thread_with_a_small_stack_will_do(void) {
    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 128 << 10) == 0);
    CHECK(pthread_create(&thread, &small, job, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static volatile sig_atomic_t is_crash_due;

static void report_crash(int number) { _exit(is_crash_due && number == SIGSEGV ? 0 : 100 + number); }

int main(void) {
    int lines = 0, faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (int at = 0; at < 4; at++) CHECK(sigaction(faults[at], &(struct sigaction){.sa_handler = report_crash}, NULL) == 0);
    FoglineConfig config = offline();
    config.log = check_mode;
    config.user = &lines;
    session = start(config);
    module = rules();
    results_do_not_follow_the_games_mode();

    stops((FoglineComponentConfig){.name = "spin", .fuel = 1234}, "1234 fuel");
    stops((FoglineComponentConfig){.name = "hoard", .memory_bytes = 1 << 20}, "its limit is 1024 KiB");
    stops((FoglineComponentConfig){.name = "stray"}, "out of bounds");
    stops((FoglineComponentConfig){.name = "divide"}, "divide by zero");
    stops((FoglineComponentConfig){.name = "abort"}, "unreachable");
    stops((FoglineComponentConfig){.name = "descend"}, "stack");
    a_job_thread_with_a_small_stack_will_do();
    CHECK(lines >= 7);
    OK(fogline_release(session));
    puts("passed");
    fflush(stdout);

    // No trap has reached the game's crash reporter, and a crash of its own does.
    int *volatile nowhere = NULL;
    is_crash_due = 1;
    *nowhere = 1;
    return 1;
}
