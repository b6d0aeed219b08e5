//go:build gc

#include "textflag.h"

TEXT ·Current(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET

TEXT ·wordOrID(SB), NOSPLIT, $0-16
	MOVQ  (TLS), AX
	MOVQ  offset+0(FP), BX
	TESTQ BX, BX
	JZ    done
	MOVQ  (AX)(BX*1), AX

done:
	MOVQ AX, ret+8(FP)
	RET

TEXT ·handleWith(SB), NOSPLIT, $0-16
	MOVQ  (TLS), AX
	MOVQ  serialOffset+0(FP), BX
	TESTQ BX, BX
	JZ    done
	MOVQ  (AX)(BX*1), BX
	SHLQ  $48, BX
	ORQ   BX, AX

done:
	MOVQ AX, ret+8(FP)
	RET

TEXT ·load(SB), NOSPLIT, $0-16
	MOVQ address+0(FP), AX
	MOVQ (AX), AX
	MOVQ AX, ret+8(FP)
	RET
