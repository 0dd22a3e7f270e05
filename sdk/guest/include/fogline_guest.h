// What a Fogline component reads and writes its context with. It names each of its reads and writes by its place in the
// list that the game has declared. What it keeps in globals moves with it.
//
//     clang --target=wasm32 -O2 -mbulk-memory -nostdlib -Wl,--no-entry,--stack-first -I THIS_FOLDER -o score.wasm score.c
//
// Its locals have 64 KiB of its memory, or what `-Wl,-z,stack-size=BYTES` says. Without `--stack-first`, more would overwrite its
// globals, and not trap.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FOGLINE_IMPORT(name) __attribute__((import_module("fogline"), import_name(#name)))

// Starts the definition of a component.
#define FOGLINE_COMPONENT(name) __attribute__((export_name(#name))) void name(void)

// Copies as much of one of its reads as fits, and returns the size of all of it.
FOGLINE_IMPORT(read) uint32_t fogline_read(uint32_t index, void *buffer, uint32_t capacity);

// Adds to one of its writes, which starts each pass empty.
FOGLINE_IMPORT(write) void fogline_write(uint32_t index, const void *bytes, uint32_t length);

// Stops its group, and tells the game why, in UTF-8.
FOGLINE_IMPORT(fail) __attribute__((noreturn)) void fogline_fail(const char *message, uint32_t length);

// Constructs globals, once for each instance. Without this, the linker would construct them again in every pass.
void __wasm_call_ctors(void);
__attribute__((weak, export_name("_initialize"))) void _initialize(void) {
    __wasm_call_ctors();
}

#ifdef __cplusplus
}
#endif
