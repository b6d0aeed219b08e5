// Rangebridge joins the native side of a program to its traces. It reads files of spans,
// Nsight Systems reports and Chrome timelines, and it can send the NVTX and ITT ranges of
// any command to Jaeger or Tempo.
//
// Usage:
//
//	rangebridge COMMAND [FLAGS] [ARGUMENTS]
//
// Run "rangebridge COMMAND --help" for a command's flags.
//
// # See why requests were slow, with no collector
//
//	rangebridge view [--output FILE] FILE...
//
// view writes one HTML page, which groups requests by their culprit and shows each as a
// waterfall. Like find, summary and diff, it reads OTLP JSON, Jaeger's JSON, any program's
// Chrome timeline, and Nsight reports.
//
// # Follow a request into Nsight
//
//	rangebridge find REPORT [ID]
//	rangebridge import [--output FILE] REPORT
//
// Given a trace id, a span id or a Jaeger URL, find prints that request's ranges and GPU
// work as a tree. With no id, it lists the slowest requests. import goes the other way:
// it sends the report's native ranges and GPU work to the collector, under their Go spans.
//
// Both need nsys on PATH to read a .nsys-rep file. They read a SQLite export without it.
//
// # See a native library or a worker, live
//
//	rangebridge run [FLAGS] -- COMMAND [ARGUMENTS]
//	rangebridge shim --output FILE
//
// run makes itself the NVTX and ITT tool of a command and its descendants, and sends their
// native ranges as spans while they run. It needs Linux on amd64 or arm64, but no Nsight,
// VTune or GPU. A program can have only one tool, so run refuses to start under another.
//
// run attaches a small C library, the shim, which it compiles at first use. For an image
// with no C compiler, write the library beforehand with shim, and give it to "run --shim".
//
// A native range goes under the pinned guard that holds its thread, or under the
// traceparent that a worker has entered on that thread. Work that a library hands to
// threads of its own has no such parent.
//
// # Find where the time went, and what got slower
//
//	rangebridge summary FILE
//	rangebridge diff OLD NEW
//
// summary prints the calls and times of each range. diff compares two runs.
//
// # Learn why nothing is recorded
//
//	rangebridge doctor [FLAGS] [BINARY]
//
// Run doctor in the program's environment. It checks the levels, the rules in SOT_KEEP,
// the build, the tools, the collector and what run needs, and gives a fix for each problem.
// A feature that is not available is a problem only if something asks for it.
//
// # Where spans go
//
// import and run read the OTEL_* variables, as otlp.Setup does. The default is plaintext
// gRPC to localhost:4317. With --output, they write OTLP JSON to a file and send nothing.
//
// # Exit status
//
// The status is 0 on success, 1 on failure, 2 for wrong usage and 130 after an interrupt.
// Once run has started its command, it exits with that command's status.
package main
