//go:build integration

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// browser is a tab of real Chromium, which is driven through the DevTools protocol on a pair of pipes.
type browser struct {
	t       testing.TB
	to      *os.File
	from    *bufio.Reader
	session string
	lastID  int
	// complaints has whatever reached the console, and requests each URL that the tab asked for.
	complaints, requests []string
}

type params = map[string]any

func startBrowser(t testing.TB) *browser {
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + testtool.Must(os.MkdirTemp(binaries, "")), "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--disable-gpu",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	testtool.Want(t, "error", err, nil)
	from, replies, err := os.Pipe()
	testtool.Want(t, "error", err, nil)
	chromium := exec.Command(systemTool(t, "chromium"), args...)
	chromium.ExtraFiles = []*os.File{commands, replies}
	testtool.Want(t, "error", chromium.Start(), nil)
	commands.Close()
	replies.Close()
	t.Cleanup(func() {
		to.Close() // which ends it
		_ = chromium.Wait()
		from.Close()
	})

	b := &browser{t: t, to: to, from: bufio.NewReader(from)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network", "Page"} {
		b.call(domain+".enable", nil, nil)
	}
	b.resize(1400, 900)
	return b
}

// call sends a command, and notes the events that come before its result.
func (b *browser) call(method string, arguments params, result any) {
	b.t.Helper()
	b.lastID++
	command := testtool.Must(json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, arguments, b.session}))
	testtool.Must(b.to.Write(append(command, 0)))
	for {
		raw := strings.TrimSuffix(testtool.Must(b.from.ReadString(0)), "\x00")
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Request struct{ URL string } }
		}
		_ = json.Unmarshal([]byte(raw), &message) // other events give these names other types
		switch message.Method {
		case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
			b.complaints = append(b.complaints, raw)
		case "Page.javascriptDialogOpening":
			b.t.Fatal("the page opened a dialog: ", raw)
		case "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		}
		if message.ID != b.lastID {
			continue
		}
		if message.Error != nil || result != nil && json.Unmarshal(message.Result, result) != nil {
			b.t.Fatalf("%s gave %s", method, raw)
		}
		return
	}
}

// eval returns the value of an expression as text, once the page has drawn what is due.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	drawn := `new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(async () => String(%s))`
	b.call("Runtime.evaluate", params{"expression": fmt.Sprintf(drawn, expression), "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s threw %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// open loads a file anew, at a place in it, and waits until its script has run.
func (b *browser) open(path, place string) {
	b.t.Helper()
	b.call("Page.navigate", params{"url": "about:blank"}, nil)
	b.call("Page.navigate", params{"url": "file://" + path + "#" + place}, nil)
	b.await(`location.protocol === "file:" && document.readyState === "complete"`)
}

func (b *browser) await(condition string) {
	b.t.Helper()
	testtool.Await(b.t, condition, func() bool { return b.eval("Boolean("+condition+")") == "true" })
}

// text returns what shows in each element that matches, with single spaces, and a bar between elements.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText.replace(/\s+/g, " ").trim()).join("|")`, selector))
}

// press presses keys, named as KeyboardEvent.key names them.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		code := map[string]int{"Enter": 13, "Tab": 9}[key]
		text := map[string]string{"Enter": "\r", "/": "/"}[key]
		b.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code}, nil)
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
	}
}

func (b *browser) paste(text string) { b.call("Input.insertText", params{"text": text}, nil) }

// click clicks with the mouse on the middle of the first element that matches.
func (b *browser) click(selector string) {
	b.t.Helper()
	var box struct{ X, Y, Width, Height float64 }
	found := b.eval(fmt.Sprintf(`((e) => (e.scrollIntoView({block: "center"}), JSON.stringify(e.getClientRects()[0])))(document.querySelector(%q))`, selector))
	testtool.Want(b.t, "error", json.Unmarshal([]byte(found), &box), nil)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": kind, "x": box.X + box.Width/2, "y": box.Y + box.Height/2, "button": "left", "clickCount": 1}, nil)
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// wantQuiet checks that nothing has reached the console, and that only that file was loaded.
func (b *browser) wantQuiet(path string) {
	b.t.Helper()
	b.eval("0")
	testtool.Want(b.t, "the console", b.complaints, nil)
	for _, url := range b.requests {
		if url != "file://"+path && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("the page asked for %s", url)
		}
	}
	if len(b.requests) == 0 {
		b.t.Error("not even the page's own request was seen")
	}
}
