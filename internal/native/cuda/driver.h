// The calls that Go makes. Each sets the context that it needs and puts the old
// one back, since a goroutine's thread may have none, or somebody else's.
//
// Each does the same with the thread's capture mode. In the default mode, a call such
// as cuEventQuery invalidates a graph that any other thread is capturing. In the relaxed
// mode it does not.
#ifndef RB_CUDA_DRIVER_H
#define RB_CUDA_DRIVER_H

#include "abi.h"

#include <stdbool.h>
#include <stdint.h>

// Returns NULL, or the name of a function that the library lacks.
const char *rb_cuda_bind(void *library);
// Returns the stream's context, or 0. It never creates one.
uintptr_t rb_cuda_context(uintptr_t stream);

// These return a CUresult.
int rb_cuda_record(uintptr_t context, uintptr_t stream, uintptr_t *event);
int rb_cuda_record_alone(uintptr_t context, uintptr_t *event);
int rb_cuda_query(uintptr_t context, uintptr_t event);
int rb_cuda_elapsed(uintptr_t context, uintptr_t from, uintptr_t to, float *ms);
int rb_cuda_destroy(uintptr_t context, uintptr_t event);
int rb_cuda_profile(uintptr_t context, bool on);

#endif
