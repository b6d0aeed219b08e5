package linefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/rangebridge/rangebridge/internal/export/otlpjson"
)

// maxTorn is how far back the start of a torn line is looked for.
const maxTorn = 16 << 20

// endLastLine makes a file of that size end with a whole line, and returns its new size. If mayCut,
// it removes a line of ours that a crash cut short. Any other text stays, and gets a newline.
func endLastLine(file *os.File, size int64, mayCut bool) (int64, error) {
	last, err := readEnd(file, size, 1)
	if err != nil || len(last) == 0 || last[0] == '\n' {
		return size, err
	}
	end, err := readEnd(file, size, maxTorn)
	if err != nil {
		return size, err
	}
	if line := end[bytes.LastIndexByte(end, '\n')+1:]; mayCut && len(line) < maxTorn && isTorn(line) {
		size -= int64(len(line))
		return size, file.Truncate(size)
	}
	_, err = file.WriteString("\n")
	return size + 1, err
}

// readEnd returns the last n bytes of a file of that size, or all of them.
func readEnd(file *os.File, size, n int64) ([]byte, error) {
	end := make([]byte, min(n, size))
	_, err := file.ReadAt(end, size-int64(len(end)))
	if errors.Is(err, io.EOF) {
		return nil, errMoved // it has just been emptied
	}
	return end, err
}

func isTorn(line []byte) bool {
	start := bytes.TrimRight(line, "\x00") // a power cut can leave zeros
	n := min(len(start), len(otlpjson.Prefix))
	return string(start[:n]) == otlpjson.Prefix[:n] && !json.Valid(line)
}
