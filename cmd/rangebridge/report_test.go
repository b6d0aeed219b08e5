package main

import (
	"fmt"
	"testing"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsighttest"
)

// payloadJSON gives a payload as nsys exports it. more is a link's fields.
func payloadJSON(trace string, span, parent, sampled, own int, more string) string {
	return fmt.Sprintf(`'{"span":{"trace_id":%s,"span_id":"%016x","parent_span_id":"%016x","sampled":%d,"own_span":%d,"rangebridge":1%s}}'`,
		trace, span, parent, sampled, own, more)
}

const (
	traceA = "12345678901234567890123456789012" // all digits, so a bare number
	traceB = "000000000000000000000000000000bb"
)

// served is two requests of process 1, of which A is sampled, and the batch that
// served both. Process 2 uses the same correlation id. Times are in microseconds.
func served(tb testing.TB, more ...string) string {
	const quotedB = `"` + traceB + `"`
	link := `,"link_trace_id":` + quotedB + `,"link_span_id":"00000000000000b1"`
	return nsighttest.Write(tb, append([]string{
		`INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel'), (2, 'gemm'), (3, 'other process'), (4, 'batch'), (5, 'no launch')`,
		`INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text, textId, jsonText) VALUES
			(0, 900, 60, 11, 'request', NULL, ` + payloadJSON(traceA, 0xa1, 0, 1, 1, "") + `),
			(5, 1000, 60, 12, 'request', NULL, ` + payloadJSON(quotedB, 0xb1, 0, 0, 1, "") + `),
			(6, NULL, 34, 12, 'renamed: GET /b', NULL, ` + payloadJSON(quotedB, 0xb1, 0, 0, 1, "") + `),
			(10, 20, 59, 13, 'parse', NULL, ` + payloadJSON(quotedB, 0xb2, 0xb1, 0, 1, "") + `),
			(11, 19, 59, 13, 'simdjson', NULL, NULL),
			(100, 500, 59, 11, NULL, 4, ` + payloadJSON(traceA, 0xa2, 0xa1, 1, 1, "") + `),
			(101, NULL, 34, 11, 'link', NULL, ` + payloadJSON(traceA, 0xa2, 0xa1, 1, 1, link) + `),
			(110, 400, 59, 11, 'fine', NULL, ` + payloadJSON(traceA, 0xa2, 0, 1, 0, "") + `),
			(120, 300, 59, 11, 'cublas' || char(27) || CAST(x'ff' AS TEXT), NULL, '{"theirs":1}'),
			(600, 610, 59, 11, 'other goroutine', NULL, NULL)`,
		`INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (130, 132, 11, 1, 1), (140, 141, 11, 2, 1)`,
		`INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, demangledName) VALUES
			(601, 608, 0, 1, 2), (131, 135, 1 << 24, 1, 3), (200, 203, 0, 99, 5)`,
		`INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, correlationId, bytes) VALUES (700, 750, 0, 2, 4096)`,
		`UPDATE NVTX_EVENTS SET start = start * 1000, end = end * 1000, globalTid = globalTid + (1 << 24);
		 UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = start * 1000, end = end * 1000, globalTid = globalTid + (1 << 24);
		 UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = start * 1000, end = end * 1000, globalPid = globalPid + (1 << 24);
		 UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET start = start * 1000, end = end * 1000, globalPid = globalPid + (1 << 24)`,
	}, more...)...)
}
