//go:build integration

package integration

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestNVTXLayouts(t *testing.T) {
	testtool.NewProcess(t).Run(t, compile(t, "nvtx_abi", "-ldl"))
	// Nothing that the loader assumes may be left out of the check.
	checks := string(testtool.Must(os.ReadFile("testdata/nvtx_abi.c")))
	for _, m := range regexp.MustCompile(`(RB_NVTX_\w+) =|struct (rb_nvtx_\w+) \{`).FindAllStringSubmatch(string(testtool.Must(os.ReadFile("../internal/native/abi/nvtx.h"))), -1) {
		if name := m[1] + m[2]; !strings.Contains(checks, "("+name+",") {
			t.Errorf("%s is not checked", name)
		}
	}
}

func TestITTLayouts(t *testing.T) {
	archive := sdk(t, "*/lib/libittnotify.a")
	size := regexp.MustCompile(`(\w+) D __itt__ittapi_global`).FindStringSubmatch(sh(t, ".", nil, "nm", "-S", archive))[1]
	testtool.NewProcess(t, testtool.ITT()).Run(t, compile(t, "itt_abi", archive, "-ldl", "-pthread"), fmt.Sprint(testtool.Must(strconv.ParseInt(size, 16, 32))))
}

func TestCUDASignatures(t *testing.T) {
	testtool.NewProcess(t).Run(t, compile(t, "cuda_abi", "-ldl"), sdk(t, "*/targets/*/lib/stubs/libcuda.so"))
}

func TestITTMatchesIntelsClient(t *testing.T) {
	intel, ours := compile(t, "itt_sequence", sdk(t, "*/lib/libittnotify.a"), "-ldl", "-pthread"), build(t, "integration/programs/scenario")
	for handshake, variants := range map[string][]string{"init": nil, "by symbol": {"BY_SYMBOL"}} {
		t.Run(handshake, func(t *testing.T) {
			calls := func(program string) (lines []string) {
				env := testtool.Env("SOT_EVENT_LEVEL=1", "INTEL_ITTNOTIFY_GROUPS=structure,control,thread")
				log := testtool.NewProcess(t, testtool.ITT(variants...), env).Run(t, program, "sequence").ITT
				log.WantOutline(t, "plain 100% plain 100%/guarded plain 100%/guarded/mark ~ordinary")
				for _, e := range log.Calls("push", "start", "count", "thread", "pause", "resume") {
					lines = append(lines, fmt.Sprintln(e.Call, e.Domain, e.Name, e.Fields))
				}
				return lines
			}
			if got, want := calls(ours), calls(intel); !slices.Equal(got, want) || len(got) != 8 {
				t.Errorf("ours gives\n%s\nand Intel's\n%s", got, want)
			}
		})
	}
}
