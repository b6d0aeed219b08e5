//go:build cgo && linux

#include "textflag.h"

// The x86-64 TLS ABI keeps the thread pointer in the first word at FS.
TEXT ·Get(SB), NOSPLIT, $0-8
	MOVQ 0(FS), AX
	MOVQ AX, ret+0(FP)
	RET
