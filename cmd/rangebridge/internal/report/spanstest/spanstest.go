// Package spanstest writes files of spans for tests.
package spanstest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Epoch is the time of day from which a Span's times count.
var Epoch = time.Date(2026, 3, 1, 14, 5, 0, 0, time.UTC)

// The kinds of span, as OTLP numbers them.
const (
	Server = 2
	Client = 3
)

// Span is one span. Its ids are small numbers, and its times are milliseconds.
type Span struct {
	Trace, ID, Parent int
	Service, Name     string
	Start, End        float64
	Kind              int
	// Error is the message of a status that is an error.
	Error      string
	Attributes map[string]any
	// Event is the name of one at its start, and Link the trace and the id of a linked span.
	Event string
	Link  [2]int
}

type object = map[string]any

func traceID(n int) string { return fmt.Sprintf("%032x", n) }

// SpanID returns the hex of a span's id.
func SpanID(n int) string { return fmt.Sprintf("%016x", n) }

func unixNano(ms float64) int64 { return Epoch.UnixNano() + int64(ms*1e6) }

func encode(value any) string {
	text, _ := json.Marshal(value) // plain data cannot fail
	return string(text)
}

// OTLP returns the spans as OTLP JSON, one on each line.
func OTLP(spans ...Span) string {
	var lines strings.Builder
	for _, s := range spans {
		start := strconv.FormatInt(unixNano(s.Start), 10)
		span := object{
			"traceId": traceID(s.Trace), "spanId": SpanID(s.ID), "name": s.Name, "kind": s.Kind, "attributes": keyValues(s.Attributes),
			"startTimeUnixNano": start, "endTimeUnixNano": strconv.FormatInt(unixNano(s.End), 10),
		}
		if s.Parent != 0 {
			span["parentSpanId"] = SpanID(s.Parent)
		}
		if s.Error != "" {
			span["status"] = object{"code": 2, "message": s.Error}
		}
		if s.Event != "" {
			span["events"] = []object{{"name": s.Event, "timeUnixNano": start}}
		}
		if s.Link != [2]int{} {
			span["links"] = []object{{"traceId": traceID(s.Link[0]), "spanId": SpanID(s.Link[1])}}
		}
		resource := object{"attributes": keyValues(object{"service.name": cmp.Or(s.Service, "shop")})}
		fmt.Fprintln(&lines, encode(object{"resourceSpans": []object{{"resource": resource, "scopeSpans": []object{{"spans": []object{span}}}}}}))
	}
	return lines.String()
}

func keyValues(attributes object) (list []object) {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		var value object
		switch v := attributes[key].(type) {
		case bool:
			value = object{"boolValue": v}
		case int:
			value = object{"intValue": strconv.Itoa(v)}
		case float64:
			value = object{"doubleValue": v}
		default:
			value = object{"stringValue": v}
		}
		list = append(list, object{"key": key, "value": value})
	}
	return list
}

// Jaeger returns the spans as Jaeger's page downloads them.
func Jaeger(spans ...Span) string {
	byTrace, processes := map[int][]object{}, object{}
	for _, s := range spans {
		service := cmp.Or(s.Service, "shop")
		processes["p"+service] = object{"serviceName": service}
		byTrace[s.Trace] = append(byTrace[s.Trace], jaegerSpan(&s, "p"+service))
	}
	var traces []object
	for _, trace := range slices.Sorted(maps.Keys(byTrace)) {
		traces = append(traces, object{"traceID": traceID(trace), "spans": byTrace[trace], "processes": processes})
	}
	return encode(object{"data": traces})
}

func jaegerSpan(s *Span, process string) object {
	var tags, references, logs []object
	for _, key := range slices.Sorted(maps.Keys(s.Attributes)) {
		tags = append(tags, object{"key": key, "value": s.Attributes[key]})
	}
	if kind := map[int]string{Server: "server", Client: "client"}[s.Kind]; kind != "" {
		tags = append(tags, object{"key": "span.kind", "value": kind})
	}
	if s.Error != "" {
		tags = append(tags, object{"key": "error", "value": true}, object{"key": "otel.status_description", "value": s.Error})
	}
	if s.Link != [2]int{} {
		references = append(references, object{"refType": "FOLLOWS_FROM", "traceID": traceID(s.Link[0]), "spanID": SpanID(s.Link[1])})
	}
	if s.Parent != 0 {
		references = append(references, object{"refType": "CHILD_OF", "traceID": traceID(s.Trace), "spanID": SpanID(s.Parent)})
	}
	start := unixNano(s.Start) / 1000
	if s.Event != "" {
		logs = append(logs, object{"timestamp": start, "fields": []object{{"key": "event", "value": s.Event}}})
	}
	return object{
		"traceID": traceID(s.Trace), "spanID": SpanID(s.ID), "operationName": s.Name, "references": references,
		"startTime": start, "duration": unixNano(s.End)/1000 - start, "tags": tags, "logs": logs, "processID": process,
	}
}

// Verdict returns the attributes of a root that was kept, and blames the span of that name and id.
func Verdict(culprit string, id int, selfMs, usualMs float64) map[string]any {
	return object{
		"rangebridge.kept": "p99", "rangebridge.culprit": culprit, "rangebridge.culprit_span_id": SpanID(id),
		"rangebridge.culprit_self_ms": selfMs, "rangebridge.culprit_usual_ms": usualMs, "rangebridge.culprit_calls": 1,
	}
}

// With returns attributes, with more keys and values.
func With(attributes map[string]any, more ...any) map[string]any {
	all := object{}
	maps.Copy(all, attributes)
	for pair := range slices.Chunk(more, 2) {
		all[fmt.Sprint(pair[0])] = pair[1]
	}
	return all
}
