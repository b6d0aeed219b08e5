package request

import (
	"encoding/json"
	"io"
)

// jsonVersion is the version of the JSON that find writes.
const jsonVersion = 1

// maxIndentedDepth is the deepest tree whose JSON is indented. Indentation grows with
// the square of the depth.
const maxIndentedDepth = 24

// WriteJSON writes the answer for scripts, in the form that docs/formats.md describes.
func (a *Answer) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	if depth(a.Ranges) <= maxIndentedDepth {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(struct {
		Version int `json:"version"`
		*Answer
	}{jsonVersion, a})
}

func depth(nodes []*Node) (deepest int) {
	for _, n := range nodes {
		deepest = max(deepest, 1+depth(n.Children), 1+depth(n.Linked))
	}
	return deepest
}
