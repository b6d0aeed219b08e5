// Package input opens the files that the command reads: spans as OTLP's or Jaeger's JSON, a Chrome
// timeline, or a Nsight report. It tells them apart by content, and gives any of them in any form.
package input

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/join"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/request"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Profile reads a file as a profile. A report's has its ranges and its device work.
func Profile(ctx context.Context, path string, progress nsight.Progress) (*profile.Profile, error) {
	f := file{path: path, progress: progress}
	p, err := f.profile(ctx)
	if err == nil && f.hasSpans() {
		p = join.Profiles([]*profile.Profile{p}, false)
	}
	return p, err
}

// Report opens a file as a report. Close the result.
func Report(ctx context.Context, path string, progress nsight.Progress) (*nsight.Report, error) {
	f := file{path: path, progress: progress}
	p, err := f.readText(ctx)
	switch {
	case errors.Is(err, errNsight):
		return nsight.Open(ctx, path, progress)
	case err != nil:
		return nil, err
	case f.hasSpans():
		p = join.Profiles([]*profile.Profile{p}, false)
	}
	return nsight.FromProfile(p), nil
}

// Joined reads files as one profile, with its details and all its snapshots. Among several
// files, one may be empty, as that of a process which kept nothing is.
func Joined(ctx context.Context, paths []string, progress nsight.Progress) (*profile.Profile, error) {
	if err := checkTotal(paths); err != nil {
		return nil, err
	}
	profiles := make([]*profile.Profile, len(paths))
	for i, path := range paths {
		f := file{path: path, progress: progress, details: true}
		p, err := f.profile(ctx)
		if len(paths) > 1 && (errors.Is(err, errEmpty) || errors.Is(err, spans.ErrNone)) {
			p, err = &profile.Profile{Notes: []string{"It holds no spans."}}, nil
		}
		if err != nil {
			return nil, err
		}
		if profiles[i] = p; len(paths) > 1 {
			f.sign(p)
		}
	}
	return join.Profiles(profiles, true), nil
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
