package spans

import (
	"bufio"
	"bytes"
	"io"
)

// exportKey begins each export. With a colon after it, it cannot be part of any JSON string.
const exportKey = `"resourceSpans"`

// exports cuts a file at each exportKey. So an export that a crash cut short spoils no other,
// even if the next process went on writing on the same line.
type exports struct {
	from *bufio.Reader
	// line is the number of the line that is being read, and err what ended the file.
	line int64
	err  error
	// failed says that the current export is damaged, so that the rest of its line is no other text.
	failed bool
	// otherLines counts the lines between the exports that have more than JSON's punctuation.
	otherLines int64
	// depth counts the brackets that are open between the exports.
	depth   int
	scratch []byte
}

func newExports(from io.Reader) *exports {
	return &exports{from: bufio.NewReaderSize(from, 1<<16), line: 1, scratch: make([]byte, 1<<12)}
}

// Read gives io.EOF at the next export's key.
func (e *exports) Read(buf []byte) (int, error) {
	const lookahead = len(exportKey + " :")
	want := min(len(buf)+lookahead, e.from.Size())
	if e.err != nil {
		want = min(want, e.from.Buffered())
	}
	text, err := e.from.Peek(want)
	if err != nil {
		e.err = err
	}
	if at := indexKey(text); at >= 0 {
		text = text[:at]
	} else if e.err == nil {
		text = text[:len(text)-lookahead]
	}
	if len(text) == 0 {
		return 0, io.EOF
	}
	n := copy(buf, text)
	e.line += int64(bytes.Count(buf[:n], []byte("\n")))
	return e.from.Discard(n)
}

func indexKey(text []byte) int {
	for from := 0; ; {
		at := bytes.Index(text[from:], []byte(exportKey))
		if at < 0 {
			return -1
		}
		from += at + len(exportKey)
		if bytes.HasPrefix(bytes.TrimPrefix(text[from:], []byte(" ")), []byte(":")) {
			return from - len(exportKey)
		}
	}
}

// next passes over the rest of an export and the next one's key. It reports whether there is one.
func (e *exports) next(rest io.Reader) bool {
	other, inDamage := false, e.failed
	for e.depth = 1; ; {
		n, err := rest.Read(e.scratch)
		for _, b := range e.scratch[:n] {
			switch b {
			case '\n':
				if other && !inDamage {
					e.otherLines++
				}
				other, inDamage, e.depth = false, false, min(e.depth, 1)
			case '{':
				e.depth++
			case '}':
				e.depth = max(0, e.depth-1)
			case ' ', '\t', '\r', '[', ']', ',':
			default:
				other = true
			}
		}
		if err != nil {
			break
		}
	}
	_, err := e.from.ReadSlice(':')
	if err != nil && e.err == nil {
		e.err = err
	}
	return err == nil
}

// endsWhole reports whether the last export is whole, and no other has begun after it.
func (e *exports) endsWhole() bool { return !e.failed && e.depth == 0 }
