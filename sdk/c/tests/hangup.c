// A game that has left SIGPIPE as it is, and whose WebSocket stops taking writes.

#include "game.h"

#include <signal.h>
#include <sys/socket.h>

static void until(FoglineHandle session, FoglineEventKind kind) {
    for (;; play(session))
        for (FoglineEvent event = {.size = sizeof event}; fogline_next_event(session, &event) == FOGLINE_RESULT_OK;)
            if (event.kind == kind) return;
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    signal(SIGPIPE, SIG_DFL);
    FoglineConfig config = offline();
    config.gateway_url = arguments[1];
    config.api_key = arguments[2];
    config.transport = FOGLINE_TRANSPORT_WEB_SOCKET;
    FoglineHandle session = start(config);
    until(session, FOGLINE_EVENT_KIND_CONNECTED);
    // The next write then fails as it does once the gateway has hung up, before the library has read of that.
    for (int file = 3; file < 64; file++) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        if (getpeername(file, (struct sockaddr *)&peer, &size) == 0 && peer.ss_family == AF_INET) shutdown(file, SHUT_WR);
    }
    until(session, FOGLINE_EVENT_KIND_DISCONNECTED);
    OK(fogline_release(session));
    puts("passed");
    return 0;
}
