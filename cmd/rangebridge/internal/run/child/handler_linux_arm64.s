#include "textflag.h"

// The kernel calls the handlers as C functions, with the siginfo as the second argument.

TEXT report<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·signalPipe(SB), R0
	MOVD $128, R2
	MOVD $64, R8 // write
	SVC
	RET

TEXT reportIfSent<>(SB), NOSPLIT|NOFRAME, $0
	MOVW 8(R1), R3 // the code is 0 for kill, and -1 for sigqueue
	ADD  $1, R3
	CMP  $1, R3
	BHI  others
	JMP  report<>(SB)

others:
	MOVD ·goHandler(SB), R3
	JMP  (R3)

TEXT ·handlers(SB), NOSPLIT, $0-16
	MOVD $report<>(SB), R0
	MOVD R0, always+0(FP)
	MOVD $reportIfSent<>(SB), R0
	MOVD R0, ifSent+8(FP)
	RET
