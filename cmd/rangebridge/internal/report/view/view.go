// Package view writes requests as one HTML page, which needs no server and loads nothing.
//
// All the judging is done here: which ranges make a request, whom it blames, and what is usual.
// The script in the folder page only draws that.
//
// Names are anyone's, so the script makes elements, and never parses text as HTML.
package view

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// limits keeps a page quick to open.
type limits struct {
	maxGroups, maxRequests int
	// maxRows is for the ranges of one request, and maxBytes for the whole page.
	maxRows, maxBytes int
}

var pageLimits = limits{maxGroups: 500, maxRequests: 5000, maxRows: 30_000, maxBytes: 24 << 20}

// Page is what [New] made of a profile.
type Page struct{ data pageData }

// New judges the requests of a profile whose parents come first. files are the names that it was read from.
func New(ctx context.Context, p *profile.Profile, files []string) (*Page, error) {
	return newPage(ctx, p, files, pageLimits)
}

func newPage(ctx context.Context, p *profile.Profile, files []string, l limits) (*Page, error) {
	if len(p.Ranges) == 0 {
		return nil, errors.New(strings.Join(append([]string{"there are no ranges to show"}, p.Notes...), "\n"))
	}
	b := newBuilder(newForest(p), l)
	groups, err := b.groups(ctx)
	if err != nil {
		return nil, err
	}
	b.data.Troubles = countTroubles(groups)
	groups = groups[:min(len(groups), l.maxGroups)]
	requests := map[*group][]*pageRequest{}
	var held, cut int64
	for _, m := range byWorth(groups) {
		if held == int64(l.maxRequests) || b.bytes >= l.maxBytes {
			break
		}
		r := b.request(m)
		if requests[m.group], held = append(requests[m.group], r), held+1; r.LeftOut > 0 {
			cut++
		}
	}
	for _, g := range groups {
		described := b.describe(g)
		described.Requests = append([]*pageRequest{}, requests[g]...)
		b.data.Groups = append(b.data.Groups, described)
	}

	notes := profile.Profile{Notes: slices.Clone(p.Notes)}
	if held < int64(b.data.Total) {
		notes.Notes = append(notes.Notes, fmt.Sprintf("The page has room for the worst %d of the %d requests. A group's figures count all of its own.", held, b.data.Total))
	}
	notes.Note(cut, "Requests so large that only their longest ranges are shown")
	notes.Note(b.bare, "Ranges whose attributes or events found no room on the page")
	b.data.Notes, b.data.Files = printable(notes.Notes), printable(files)
	if !p.Began.IsZero() {
		b.data.Began = float64(p.Began.UnixMicro()) / 1000
	}
	return &Page{b.data}, nil
}

func printable(lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = names.Printable(line)
	}
	return out
}

// Notes says what is missing from the page, which shows them too.
func (p *Page) Notes() []string { return p.data.Notes }

//go:embed page/page.html page/page.css page/*.js
var files embed.FS

// scripts share one scope, in this order.
var scripts = []string{"text.js", "requests.js", "list.js", "answer.js", "outline.js", "details.js", "waterfall.js", "main.js"}

// Write writes the page. Its policy allows only its own script and style, by their hashes.
func (p *Page) Write(w io.Writer) error {
	script, style := source(scripts...), source("page.css")
	layout, err := template.ParseFS(files, "page/page.html")
	if err != nil {
		return err
	}
	return layout.Execute(w, map[string]any{
		"Script": template.JS(script), "Style": template.CSS(style), "Data": &p.data,
		"Policy": fmt.Sprintf("default-src 'none'; script-src '%s'; style-src '%s'; img-src data:; base-uri 'none'; form-action 'none'; "+
			"require-trusted-types-for 'script'", hash(script), hash(style)),
	})
}

// source joins files, with the line ends that a browser hashes.
func source(names ...string) string {
	var all []byte
	for _, name := range names {
		text, _ := files.ReadFile("page/" + name) // a missing one fails every test of the page
		all = append(all, text...)
	}
	return strings.ReplaceAll(string(all), "\r\n", "\n")
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
