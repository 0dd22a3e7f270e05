#include <fogline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) \
    ((holds) ? (void)0 : (fprintf(stderr, "line %d: it is not so that %s (%s)\n", __LINE__, #holds, fogline_last_error()), exit(1)))
#define GIVES(result, call) CHECK((call) == FOGLINE_RESULT_##result)
#define OK(call) GIVES(OK, call)
