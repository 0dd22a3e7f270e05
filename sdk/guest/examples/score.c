// Adds up the points that it is sent. The total is its state, which moves with it.
#include "fogline_guest.h"

static uint64_t total;

FOGLINE_COMPONENT(score) {
    static uint32_t points[1024];
    uint32_t bytes = fogline_read(0, points, sizeof points);
    if (bytes > sizeof points || bytes % sizeof *points != 0) {
        static const char message[] = "a pass takes up to 1,024 points, of four bytes each";
        fogline_fail(message, sizeof message - 1);
    }
    for (uint32_t at = 0; at < bytes / sizeof *points; at++) {
        total += points[at];
    }
    fogline_write(0, &total, sizeof total);
}
