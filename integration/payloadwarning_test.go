//go:build integration

package integration

import (
	"path/filepath"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestAnOldNsysGetsAWarning(t *testing.T) {
	dir, nsys := t.TempDir(), tool(t, "nsys-old")
	args := nsysArgs(t, dir, build(t, "integration/programs/scenario"), "sequence")
	testtool.NewProcess(t, testtool.Env("SOT_EVENT_LEVEL=1")).Run(t, nsys, args[1:]...).WantWarnings(t, "2024.6.2")

	// The report holds what the warning says.
	export := filepath.Join(dir, "export.sqlite")
	sh(t, dir, nil, nsys, "export", "-t", "sqlite", "-o", export, "report.nsys-rep")
	var id uint64
	var ids []uint64
	query(t, export, "SELECT uint64Value FROM NVTX_EVENTS WHERE uint64Value IS NOT NULL ORDER BY start", func() { ids = append(ids, id) }, &id)
	testtool.Want(t, "the span ids", ids, []uint64{1 << 56, 2 << 56})
}
