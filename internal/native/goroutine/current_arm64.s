//go:build gc

#include "textflag.h"

TEXT ·Current(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET

TEXT ·wordOrID(SB), NOSPLIT, $0-16
	MOVD g, R0
	MOVD offset+0(FP), R1
	CBZ  R1, done
	MOVD (R0)(R1), R0

done:
	MOVD R0, ret+8(FP)
	RET

TEXT ·handleWith(SB), NOSPLIT, $0-16
	MOVD g, R0
	MOVD serialOffset+0(FP), R1
	CBZ  R1, done
	MOVD (R0)(R1), R1
	ORR  R1<<48, R0, R0

done:
	MOVD R0, ret+8(FP)
	RET

TEXT ·load(SB), NOSPLIT, $0-16
	MOVD address+0(FP), R0
	LDAR (R0), R0
	MOVD R0, ret+8(FP)
	RET
