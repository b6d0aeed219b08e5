package nsight

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// exportAgain is the fix for most of what can be wrong with an export.
const exportAgain = "give the .nsys-rep file itself, or run: nsys export -t sqlite --include-json=true REPORT.nsys-rep"

// Progress is told how far a long stage has come. total is 0 if it is unknown.
type Progress func(stage string, done, total int)

// Open reads a SQLite export, or a report that it has nsys export to a temporary
// folder. It never writes to path. Close the result.
func Open(ctx context.Context, path string, progress Progress) (*Report, error) {
	r := &Report{progress: progress}
	if err := r.open(ctx, path); err != nil {
		r.Close()
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return r, nil
}

// Close releases the file, and removes a temporary export.
func (r *Report) Close() {
	if r.db != nil {
		_ = r.db.Close() // nothing was written
	}
	if r.tempDir != "" {
		_ = os.RemoveAll(r.tempDir) // the system's to clean otherwise
	}
}

func (r *Report) open(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	isExport, err := sniff(path)
	if err != nil {
		return err
	}
	if !isExport {
		path, err = r.export(ctx, path)
		if err != nil {
			return err
		}
	}
	// immutable also keeps SQLite from making files beside it.
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=ro&immutable=1"}
	r.db, err = sql.Open("sqlite", uri.String())
	if err != nil {
		return err
	}
	if err := r.readSchema(ctx); err != nil {
		return err
	}
	if err := r.readClocks(ctx); err != nil {
		return err
	}
	return r.load(ctx)
}

// What each kind of file begins with.
const exportSignature, reportSignature = "SQLite format 3\x00", "NVIDIA"

// HasSignature reports whether a file's first 16 bytes are those of a report or an export.
func HasSignature(head []byte) bool {
	return bytes.HasPrefix(head, []byte(exportSignature)) || bytes.HasPrefix(head, []byte(reportSignature))
}

// sniff tells an export from a report by content, and refuses anything else.
func sniff(path string) (isExport bool, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return false, errors.New("no such file; give the .nsys-rep that nsys profile wrote, or its .sqlite export")
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, errors.New("not a regular file; give a .nsys-rep, or its .sqlite export")
	case info.Size() == 0:
		return false, errors.New("the file is empty; nsys may have been stopped while writing it, so profile or export again")
	}
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	var header [100]byte
	n, err := io.ReadFull(f, header[:])
	switch {
	case bytes.HasPrefix(header[:], []byte(exportSignature)):
		pageSize := int64(binary.BigEndian.Uint16(header[16:]))
		if pageSize == 1 {
			pageSize = 1 << 16
		}
		if n < len(header) || info.Size() < pageSize*int64(binary.BigEndian.Uint32(header[28:])) {
			return false, fmt.Errorf("the file is truncated, at %d bytes; copy it again, or %s", info.Size(), exportAgain)
		}
		return true, nil
	case bytes.HasPrefix(header[:], []byte(reportSignature)):
		return false, nil
	case err != nil && n == 0:
		return false, err
	default:
		return false, errors.New("not a Nsight Systems report; give a .nsys-rep, or its .sqlite export")
	}
}

func (r *Report) export(ctx context.Context, report string) (string, error) {
	nsys, err := exec.LookPath("nsys")
	if err != nil {
		return "", errors.New("reading a .nsys-rep needs nsys, which is not on PATH; add it, or give the output of: " +
			"nsys export -t sqlite --include-json=true REPORT.nsys-rep")
	}
	r.tempDir, err = os.MkdirTemp("", "rangebridge-")
	if err != nil {
		return "", err
	}
	// nsys goes by the extension, and this also keeps it out of the report's folder.
	input, output := filepath.Join(r.tempDir, "report.nsys-rep"), filepath.Join(r.tempDir, "report.sqlite")
	if os.Symlink(report, input) != nil {
		input = report
	}
	r.progress("exporting with nsys", 0, 0)
	const includeJSON = "--include-json=true"
	args := []string{"export", "-q", "true", "-t", "sqlite", "-o", output}
	said, err := exec.CommandContext(ctx, nsys, append(args, includeJSON, input)...).CombinedOutput()
	// An nsys that predates the option names it as it refuses.
	if err != nil && bytes.Contains(said, []byte(includeJSON)) {
		said, err = exec.CommandContext(ctx, nsys, append(args, input)...).CombinedOutput()
	}
	if err == nil {
		_, err = sniff(output)
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", exportFailure(err, said, r.tempDir)
	}
	return output, nil
}

// The system's and SQLite's words for a file that could not grow.
var (
	saysTooLarge = regexp.MustCompile(`(?i)file size limit|file too large`)
	saysNoRoom   = regexp.MustCompile(`(?i)no space left|disk is full|quota exceeded|disk I/O error`)
)

// exportFailure gives the end of what nsys said, and the likely cause. dir is where it wrote.
func exportFailure(err error, said []byte, dir string) error {
	// nsys does not always say why it could not write, so a write of our own is asked too.
	evidence := fmt.Sprintln(err, string(said), os.WriteFile(filepath.Join(dir, "room"), make([]byte, 1<<16), 0o600))
	advice := "the report may be truncated, or need a newer nsys"
	switch {
	case saysTooLarge.MatchString(evidence):
		advice = "the export is larger than a file may be here; raise ulimit -f"
	case saysNoRoom.MatchString(evidence):
		advice = fmt.Sprintf("it could not write the export in %q; make room there, or set TMPDIR to another folder", filepath.Dir(dir))
	case err.Error() == "signal: killed":
		advice = "something killed it, as the system does when memory runs out"
	}
	said = bytes.TrimSpace(said[max(0, len(said)-400):])
	if len(said) == 0 {
		return fmt.Errorf("nsys export failed (%w); %s", err, advice)
	}
	return fmt.Errorf("nsys export failed (%w): %s; %s", err, names.Printable(string(said)), advice)
}
