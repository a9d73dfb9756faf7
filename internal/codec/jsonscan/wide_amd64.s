//go:build !purego

#include "textflag.h"

DATA  flip<>+0(SB)/8, $0x0202020202020202
DATA  flip<>+8(SB)/8, $0x0202020202020202
GLOBL flip<>(SB), RODATA|NOPTR, $16

DATA  afterSpace<>+0(SB)/8, $0x2121212121212121
DATA  afterSpace<>+8(SB)/8, $0x2121212121212121
GLOBL afterSpace<>(SB), RODATA|NOPTR, $16

DATA  backslash<>+0(SB)/8, $0x5c5c5c5c5c5c5c5c
DATA  backslash<>+8(SB)/8, $0x5c5c5c5c5c5c5c5c
GLOBL backslash<>(SB), RODATA|NOPTR, $16

// SPECIAL sets a bit of mask for each of 16 bytes that is special. As in the portable
// form, a flipped bit swaps the quote with the space. Bytes that are not ASCII count as
// negative, so one comparison finds them, the quote and the control characters.
#define SPECIAL(offset, mask) \
	MOVOU    offset(SI)(AX*1), X3 \
	MOVO     X3, X4               \
	PXOR     X0, X3               \
	MOVO     X1, X5               \
	PCMPGTB  X3, X5               \
	PCMPEQB  X2, X4               \
	POR      X5, X4               \
	PMOVMSKB X4, mask

// func skipPlainWide(data []byte, i int) int
TEXT ·skipPlainWide(SB), NOSPLIT, $0-40
	MOVQ  data_base+0(FP), SI
	MOVQ  data_len+8(FP), DX
	MOVQ  i+24(FP), AX
	MOVOU flip<>(SB), X0
	MOVOU afterSpace<>(SB), X1
	MOVOU backslash<>(SB), X2
	SUBQ  $32, DX

next:
	CMPQ AX, DX
	JGT  done
	SPECIAL(0, BX)
	SPECIAL(16, CX)
	SHLL $16, CX
	ORL  CX, BX
	JNZ  found
	ADDQ $32, AX
	JMP  next

found:
	BSFL BX, BX
	ADDQ BX, AX

done:
	MOVQ AX, ret+32(FP)
	RET
