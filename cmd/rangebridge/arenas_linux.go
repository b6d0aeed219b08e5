package main

// glibc reserves 64 MiB for each thread that calls malloc, as every thread of Go's does once.
// Under ulimit -v that would leave Go no room, at a moment that depends on the load.

/*
#include <malloc.h>

__attribute__((constructor)) static void use_one_arena(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"
