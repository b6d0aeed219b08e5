package input

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
)

const giveInstead = "give OTLP JSON, Jaeger's JSON, a Chrome timeline, a .nsys-rep, or its .sqlite export"

const (
	// maxBytes caps the JSON in a file, and the size of all the files that are joined.
	maxBytes int64 = 4 << 30
	// headBytes is how much of a file's text tells its format.
	headBytes = 1 << 20
)

var (
	// errNsight says that the file is one for [nsight.Open].
	errNsight   = errors.New("a Nsight report")
	errEmpty    = errors.New("the file is empty; whatever wrote it may have been stopped, or have had nothing to keep")
	errTooLarge = fmt.Errorf("over the limit of %d GiB; give fewer files or lines, or record a shorter time", maxBytes>>30)
)

type format int

const (
	anyTimeline format = iota
	ourTimeline
	otlp
	jaeger
)

var (
	// firstKey finds the first key that only OTLP has, or only a timeline.
	firstKey   = regexp.MustCompile(`"(?:(resource(?:Spans|Metrics|Logs))|traceEvents|ph)"\s*:|("generator"\s*:\s*"rangebridge")`)
	jaegerSign = regexp.MustCompile(`^[\s\[]*\{\s*"data"|"operationName"\s*:`)
)

func formatOf(head []byte) format {
	switch key := firstKey.FindSubmatch(head); {
	case key != nil && key[1] != nil:
		return otlp
	case key != nil && key[2] != nil:
		return ourTimeline
	case key == nil && jaegerSign.Match(head):
		return jaeger
	default:
		return anyTimeline
	}
}

// file is one that is being read.
type file struct {
	path     string
	progress nsight.Progress
	details  bool
	// format is known once it has been read.
	format format
}

func (f *file) hasSpans() bool { return f.format == otlp || f.format == jaeger }

// readText reads any file but a Nsight report.
func (f *file) readText(ctx context.Context) (_ *profile.Profile, err error) {
	defer func() {
		err = cmp.Or(context.Cause(ctx), err)
		if err != nil {
			err = fmt.Errorf("%q: %w", f.path, err)
		}
	}()
	stored, err := os.Open(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("no such file; " + giveInstead)
	} else if err != nil {
		return nil, err
	}
	defer stored.Close()
	// Closing the file ends the read, even from a pipe that has stalled.
	defer context.AfterFunc(ctx, func() { _ = stored.Close() })()
	info, err := stored.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("not a regular file; " + giveInstead)
	}
	text, err := unwrap(&meter{from: stored, size: info.Size(), progress: f.progress})
	if err != nil {
		return nil, err
	}
	return f.parse(text, info.Size())
}

func (f *file) parse(from io.Reader, size int64) (p *profile.Profile, err error) {
	limited := &io.LimitedReader{R: from, N: maxBytes + 1}
	text := bufio.NewReaderSize(limited, headBytes)
	head, _ := text.Peek(headBytes) // the reader meets the error again
	protoNames := bytes.Contains(head, []byte(`"resource_spans"`))
	switch f.format = formatOf(head); {
	case f.format == ourTimeline: // whatever a window wrote must open
		limited.N = math.MaxInt64
	case size > maxBytes:
		return nil, errTooLarge
	}
	switch {
	case f.format == otlp:
		p, err = spans.ReadOTLP(text, f.details)
	case f.format == jaeger:
		p, err = spans.ReadJaeger(text, f.details)
	case f.details:
		p, err = timeline.ReadDetails(text)
	default:
		p, err = timeline.Read(text)
	}
	switch {
	case limited.N == 0:
		return nil, errTooLarge
	case errors.Is(err, timeline.ErrNotTimeline) && protoNames:
		return nil, errors.New("its keys are like resource_spans, where OTLP JSON has resourceSpans; write it with an OTLP exporter")
	case errors.Is(err, timeline.ErrNotTimeline):
		return nil, fmt.Errorf("not a Nsight Systems report or a file of spans, and %w; %s", err, giveInstead)
	default:
		return p, err
	}
}

// checkTotal refuses files that are too large together, before any is read.
func checkTotal(paths []string) error {
	var total int64
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // reading it has the better message
			total += info.Size()
		}
	}
	if len(paths) > 1 && total > maxBytes {
		return fmt.Errorf("the %d files together are %w", len(paths), errTooLarge)
	}
	return nil
}

// unwrap returns a file's text, which may be compressed, or in the UTF-16 that PowerShell saves.
func unwrap(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(file, 1<<16)
	head, err := buffered.Peek(32)
	var text io.Reader = buffered
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(head) == 0:
		return nil, errEmpty
	case nsight.HasSignature(head):
		return nil, errNsight
	case bytes.HasPrefix(head, []byte("rangebridge summary")):
		return nil, errors.New("this is a profile's summary, which lacks its ranges; give the chrome_timeline.json beside it")
	case isCollectorBinary(head):
		return nil, errors.New("it is protobuf or zstd; set the collector's file exporter to format json, with no compression")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		text, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("the compressed file is cut short or damaged: %w", err)
		}
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
}

// isCollectorBinary knows what a file exporter writes in place of JSON: a length of four bytes,
// and then a message's first field or a zstd frame.
func isCollectorBinary(head []byte) bool {
	return len(head) > 8 && head[0] == 0 && (head[4] == '\n' || bytes.HasPrefix(head[4:], []byte("\x28\xb5\x2f\xfd")))
}

// meter reports how much of a file has been read.
type meter struct {
	from       io.Reader
	done, size int64
	progress   nsight.Progress
}

func (m *meter) Read(buf []byte) (int, error) {
	n, err := m.from.Read(buf)
	m.done += int64(n)
	if m.size >= 1<<20 {
		m.progress("reading, in MiB", int(m.done>>20), int(m.size>>20))
	}
	return n, err
}
