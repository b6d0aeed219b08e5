package testtool

import "testing"

// CUDA loads the stand-in driver, as a program's own link to CUDA would.
// testdata/cuda.c lists the variants.
func CUDA(variants ...string) Option {
	return func(t testing.TB, p *Process) {
		p.Env = append(p.Env, "LD_PRELOAD="+Library(t, "cuda", variants...), "ASAN_OPTIONS=verify_asan_link_order=0")
	}
}
