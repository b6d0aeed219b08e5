package doctor

import (
	"debug/elf"
	"maps"
	"slices"
	"testing"

	"github.com/rangebridge/rangebridge/internal/native/coro"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestPinning(t *testing.T) {
	linked := pullUse{risk: coro.Pull, callers: []string{"a/b (b.go:7)", "main (main.go:3)"}}
	for _, tc := range []struct {
		use          pullUse
		budget, says string
		problem      bool
	}{
		{pullUse{}, "", "not linked; up to 256", false},
		{pullUse{}.builtWith("go1.24.0"), "", "not linked", false},
		{pullUse{}.builtWith("go1.99.0"), "", "does not recognise the binary's version of Go; so nothing is pinned", true},
		{pullUse{}, "8", "up to 8", false},
		{linked, "", "linked by a/b (b.go:7), main (main.go:3); so nothing is pinned", true},
		{linked, "many", "so nothing is pinned", true},
		{linked, "256", "SOT_MAX_PINNED=256 pins guards all the same", true},
		{linked, "0", "SOT_MAX_PINNED is 0", false},
		{pullUse{risk: coro.Pull, withPin: true}, "", "only guards made with bridge.WithPin", false},
		{pullUse{risk: coro.Pull, withPin: true}, "256", "aborts", true},
		{pullUse{risk: coro.Pull}, "", "no direct call", true},
		{pullUse{risk: coro.Pull, callers: slices.Repeat([]string{"p"}, maxCallers+2)}, "", "p and 2 more", true},
		{pullUse{risk: coro.Plugins}, "256", "a plugin may use it", true},
		{pullUse{risk: coro.Unknown}, "256", "cannot be listed", true},
		{pullUse{risk: coro.Unknown}, "", "perhaps linked", false},
	} {
		t.Setenv("SOT_MAX_PINNED", tc.budget)
		got := pinning(tc.use)
		testtool.WantIn(t, got.Text, tc.says)
		testtool.Want(t, got.Text, got.Problem || got.Lacks == Native, tc.problem)
		if tc.problem {
			testtool.WantIn(t, got.Fix, "bridge.WithPin")
		}
	}
}

func TestADamagedCountIsRefused(t *testing.T) {
	table := make([]byte, 64)
	table[8] = 2
	testtool.Want(t, "2 functions fit", countFits(table), true)
	testtool.Want(t, "a cut header fits", countFits(table[:12]), false)
	table[11] = 0x7f
	testtool.Want(t, "2 billion functions fit", countFits(table), false)
}

func TestDirectCalls(t *testing.T) {
	// Each holds a call forwards, a call backwards, one that leaves the code, and a cut one.
	amd64 := []byte{0xe8, 5, 0, 0, 0, 0xe8, 0xf6, 0xff, 0xff, 0xff, 0xe8, 0, 1, 0, 0, 0xe8, 0, 0, 0}
	arm64 := []byte{2, 0, 0, 0x94, 0xff, 0xff, 0xff, 0x97, 0, 1, 0, 0x94, 0, 0}
	testtool.Want(t, "amd64", maps.Collect(directCalls(elf.EM_X86_64, amd64)), map[int]int{0: 10, 5: 0})
	testtool.Want(t, "arm64", maps.Collect(directCalls(elf.EM_AARCH64, arm64)), map[int]int{0: 8, 4: 0})
}
