package profiler

import (
	"fmt"
	"io"
	"slices"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/memflow"
	"github.com/rangebridge/rangebridge/internal/profile/pprof"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
)

// Format is a way of writing a profile, and the end of its file's name.
type Format string

// The formats.
const (
	// ChromeTimeline opens in Perfetto and speedscope.
	ChromeTimeline Format = "chrome_timeline.json"
	// MemoryFlow is a picture of the blocks given to [Alloc], for a browser.
	MemoryFlow Format = "memory_flow.svg"
	// Summary is a table of calls and times, as text.
	Summary Format = "summary.txt"
	// Pprof opens in "go tool pprof", which draws flame graphs and compares profiles.
	// It is written only on request: [WithFiles] and a [Stepper] write the other three.
	Pprof Format = "pprof.pb.gz"
)

type format struct {
	name      Format
	mediaType string
	write     func(io.Writer, *Profile) error
}

// formats are those that a window writes to files. The summary is first.
var formats = []format{
	{Summary, "text/plain; charset=utf-8", func(w io.Writer, p *Profile) error { return summary.Write(w, p.capture, p.table) }},
	{MemoryFlow, "image/svg+xml", func(w io.Writer, p *Profile) error { return memflow.Write(w, p.capture) }},
	{ChromeTimeline, "application/json", func(w io.Writer, p *Profile) error { return timeline.Write(w, p.capture) }},
}

// allFormats adds those that are written only on request, as programs count on three files.
var allFormats = append(slices.Clip(formats),
	format{Pprof, "application/octet-stream", func(w io.Writer, p *Profile) error { return pprof.Write(w, p.capture, p.table.EachName) }})

func findFormat(name Format) (format, error) {
	var known []Format
	for _, f := range allFormats {
		if f.name == name {
			return f, nil
		}
		known = append(known, f.name)
	}
	return format{}, fmt.Errorf("rangebridge: unknown format %.60q; use one of %s", name, join(known))
}

// Profile is what a window recorded. It may be written any number of times, from
// any goroutine.
type Profile struct {
	capture *profile.Profile
	table   summary.Options
}

// Write writes the profile to w.
func (p *Profile) Write(w io.Writer, f Format) error {
	found, err := findFormat(f)
	if err != nil {
		return err
	}
	return found.write(w, p)
}

// Dump writes the profile to the file basename + "." + f, and makes its folder if
// need be. An earlier file of that name is replaced only by a complete one. In a
// folder that anyone can write to, a new file is private, and nothing of another user's is followed or reused.
func (p *Profile) Dump(basename string, f Format) error {
	found, err := findFormat(f)
	if err != nil {
		return err
	}
	return p.dump(basename, []format{found})
}

// dump replaces a file for each format: all of them, or none.
func (p *Profile) dump(basename string, formats []format) error {
	var files []atomicfile.File
	for _, f := range formats {
		files = append(files, atomicfile.File{Path: fileName(basename, f.name), Fill: func(w io.Writer) error { return f.write(w, p) }})
	}
	if err := atomicfile.WriteAll(files...); err != nil {
		return fmt.Errorf("rangebridge: %w", err)
	}
	return nil
}

func checkWritable(basename string) error {
	for _, f := range formats {
		if err := atomicfile.Check(fileName(basename, f.name)); err != nil {
			return fmt.Errorf("rangebridge: %w", err)
		}
	}
	return nil
}

func fileName(basename string, f Format) string { return basename + "." + string(f) }
