// Package input opens the files that the command reads: spans as OTLP's or Jaeger's JSON, a Chrome
// timeline, or a Nsight report. It tells them apart by content, and gives any of them in any form.
package input

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/join"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/request"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Profile reads one file, or several files of spans, as a profile. A report's has its ranges and its device work.
func Profile(ctx context.Context, paths []string, progress nsight.Progress) (*profile.Profile, error) {
	p, err := read(ctx, paths, progress, false)
	if err == nil {
		p.Note(countPicked(p), "Requests that are here only because they were slow or failed, so times are worse than the program's own")
	}
	return p, err
}

// countPicked counts the requests that no sampler chose, and that the recorder kept for being unusual.
func countPicked(p *profile.Profile) (count int64) {
	for i := range p.Ranges {
		r := &p.Ranges[i]
		if r.Parent == profile.None && !r.IDs.Sampled && !slices.Contains([]string{"", keep.RuleAll, keep.RuleManual}, r.Detail.Get(spans.KeptKey)) {
			count++
		}
	}
	return count
}

// Report opens one file, or several files of spans, as a report. Close the result.
func Report(ctx context.Context, paths []string, progress nsight.Progress) (*nsight.Report, error) {
	if len(paths) > 1 {
		p, err := read(ctx, paths, progress, false)
		if err != nil {
			return nil, err
		}
		return nsight.FromProfile(p), nil
	}
	f := file{path: paths[0], progress: progress}
	p, err := f.readText(ctx)
	switch {
	case errors.Is(err, errNsight):
		return nsight.Open(ctx, f.path, progress)
	case err != nil:
		return nil, err
	case f.hasSpans():
		p = join.Profiles([]*profile.Profile{p}, false)
	}
	return nsight.FromProfile(p), nil
}

// Joined reads any files as one profile, with its details and all its snapshots.
func Joined(ctx context.Context, paths []string, progress nsight.Progress) (*profile.Profile, error) {
	return read(ctx, paths, progress, true)
}

// read lets one of several files be empty, as that of a process which kept nothing is.
func read(ctx context.Context, paths []string, progress nsight.Progress, details bool) (*profile.Profile, error) {
	if err := checkTotal(paths); err != nil {
		return nil, err
	}
	profiles, several := make([]*profile.Profile, len(paths)), len(paths) > 1
	for i, path := range paths {
		f := file{path: path, progress: progress, details: details}
		p, err := f.profile(ctx)
		switch {
		case several && (errors.Is(err, errEmpty) || errors.Is(err, spans.ErrNone)):
			p = &profile.Profile{Notes: []string{"It holds no spans."}}
		case err != nil:
			return nil, err
		case details || f.hasSpans():
		case several:
			return nil, fmt.Errorf("%q is a timeline or a report; give it alone, as only files of spans are read together", path)
		default:
			return p, nil // joining would lose its steps and its memory
		}
		if profiles[i] = p; several {
			f.sign(p)
		}
	}
	return join.Profiles(profiles, details), nil
}

// sign makes a profile say which file it came from: in its notes, and as the service of a timeline's ranges.
func (f *file) sign(p *profile.Profile) {
	name := filepath.Base(f.path)
	for i, note := range p.Notes {
		p.Notes[i] = fmt.Sprintf("%s: %s", name, note)
	}
	signed := map[*profile.Kind]bool{}
	for i := 0; i < len(p.Ranges) && !f.hasSpans(); i++ {
		if kind := p.Ranges[i].Kind; !signed[kind] {
			signed[kind], kind.Service = true, strings.TrimSpace(name+" "+kind.Service)
		}
	}
}

// profile leaves spans as their reader gave them.
func (f *file) profile(ctx context.Context) (*profile.Profile, error) {
	p, err := f.readText(ctx)
	if err == nil {
		UseLastNames(p)
	}
	if !errors.Is(err, errNsight) {
		return p, err
	}
	report, err := nsight.Open(ctx, f.path, f.progress)
	if err != nil {
		return nil, err
	}
	defer report.Close()
	return request.Profile(ctx, report)
}
