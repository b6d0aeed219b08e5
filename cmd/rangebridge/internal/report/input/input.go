// Package input opens the files that the command reads: a profile's timeline, or a
// Nsight report. It tells them apart by content, and gives either in either form.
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
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/request"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
)

const giveInstead = "give a profile's chrome_timeline.json, a .nsys-rep, or its .sqlite export"

// Profile reads a file as a profile. A report's has its ranges and its device work.
func Profile(ctx context.Context, path string, progress nsight.Progress) (*profile.Profile, error) {
	p, err := readTimeline(ctx, path, progress)
	if err == nil {
		UseLastNames(p)
	}
	if !errors.Is(err, errNsight) {
		return p, err
	}
	report, err := nsight.Open(ctx, path, progress)
	if err != nil {
		return nil, err
	}
	defer report.Close()
	return request.Profile(ctx, report)
}

// Report opens a file as a report. Close the result.
func Report(ctx context.Context, path string, progress nsight.Progress) (*nsight.Report, error) {
	p, err := readTimeline(ctx, path, progress)
	if errors.Is(err, errNsight) {
		return nsight.Open(ctx, path, progress)
	}
	if err != nil {
		return nil, err
	}
	return nsight.FromProfile(p), nil
}

// errNsight says that the file is one for [nsight.Open].
var errNsight = errors.New("a Nsight report")

func readTimeline(ctx context.Context, path string, progress nsight.Progress) (_ *profile.Profile, err error) {
	defer func() {
		err = cmp.Or(context.Cause(ctx), err)
		if err != nil {
			err = fmt.Errorf("%q: %w", path, err)
		}
	}()
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("no such file; " + giveInstead)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	// Closing the file ends the read, even from a pipe that has stalled.
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("not a regular file; " + giveInstead)
	}
	text, err := unwrap(&meter{from: f, size: info.Size(), progress: progress})
	if err != nil {
		return nil, err
	}
	p, err := timeline.Read(text)
	if errors.Is(err, timeline.ErrNotOurs) {
		err = fmt.Errorf("not a Nsight Systems report, and %w; %s", err, giveInstead)
	}
	return p, err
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
		return nil, errors.New("the file is empty; whatever wrote it may have been stopped, so record or export again")
	case nsight.HasSignature(head):
		return nil, errNsight
	case bytes.HasPrefix(head, []byte("rangebridge summary")):
		return nil, errors.New("this is a profile's summary, which lacks its ranges; give the chrome_timeline.json beside it")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		text, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("the compressed file is cut short or damaged: %w", err)
		}
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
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
