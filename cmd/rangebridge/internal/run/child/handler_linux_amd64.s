#include "textflag.h"

// The kernel calls the handlers as C functions, with the siginfo as the second argument.

TEXT report<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·signalPipe(SB), DI
	MOVQ $128, DX
	MOVQ $1, AX // write
	SYSCALL
	RET

TEXT reportIfSent<>(SB), NOSPLIT|NOFRAME, $0
	MOVL 8(SI), AX // the code is 0 for kill, and -1 for sigqueue
	INCL AX
	CMPL AX, $1
	JHI  others
	JMP  report<>(SB)

others:
	MOVQ ·goHandler(SB), AX
	JMP  AX

TEXT ·handlers(SB), NOSPLIT, $0-16
	LEAQ report<>(SB), AX
	MOVQ AX, always+0(FP)
	LEAQ reportIfSent<>(SB), AX
	MOVQ AX, ifSent+8(FP)
	RET
