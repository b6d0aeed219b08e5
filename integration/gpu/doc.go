// Package gpu holds the checks that need an NVIDIA GPU. "make test-gpu" builds them
// into one binary, out/gpu.test, and runs it. The binary needs only the driver, so it
// can be copied to a machine with no Go and no CUDA toolkit. With no GPU it fails.
//
// The GPU need not be idle. The kernel spins on the device's clock for a known time, so a
// measured length must be at least that, and at most what the host waited, within 1% and a
// millisecond. After a failure the output names a folder that holds the reports.
//
// CI has no GPU. It builds the binary, assembles the kernel with ptxas, compares each driver call
// with NVIDIA's cuda.h, and runs the checks on a stand-in driver to see that they can fail.
package gpu
