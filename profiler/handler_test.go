package profiler_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
	"github.com/rangebridge/rangebridge/sampler"
)

func get(ctx context.Context, url string) (status int, mediaType, body string) {
	response, err := http.DefaultClient.Do(testtool.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return 0, "", err.Error()
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Content-Type"), string(testtool.Must(io.ReadAll(response.Body)))
}

func TestHandlerServesAWindow(t *testing.T) {
	testtool.SetLevel(t, 0)
	dir := t.TempDir()
	server := httptest.NewUnstartedServer(profiler.Handler(profiler.WithWindowOptions(profiler.WithFiles(dir + "/p"))))
	server.Config.WriteTimeout = 100 * time.Millisecond
	server.Start()
	defer server.Close()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	defer func() { stop(); <-stopped }()
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			tick("work")
		}
	}()

	for format, want := range map[string]string{"": "application/json", "Summary.txt": "text/plain", "memory_flow.svg": "image/svg+xml"} {
		status, mediaType, body := get(ctx, server.URL+"?seconds=0.3&level=1&format="+format)
		if status != http.StatusOK || !strings.HasPrefix(mediaType, want) || strings.Contains(body, "empty") || sampler.Level() != 0 {
			t.Errorf("%q gives %d %s at level %d: %.300s", format, status, mediaType, sampler.Level(), body)
		}
	}
	if files := testtool.Must(os.ReadDir(dir)); len(files) > 0 {
		t.Errorf("the handler wrote %v", files)
	}
}

func TestHandlerRefusals(t *testing.T) {
	server := httptest.NewServer(profiler.Handler(profiler.WithMaxDuration(2 * time.Second)))
	defer server.Close()
	for query, why := range map[string]string{
		"seconds=3": "at most 2", "seconds=0": "above 0", "seconds=NaN": "seconds", "seconds=1m": "at most 2", "level=-1": "level",
		"level=high": "level", "format=pprof": "summary.txt", "second=1": "seconds, format, level", "a=%zz": "bad query",
		"seconds=1,500": "1500 or 1.5", "seconds=1&Seconds=2": "give it once", "level=1&level=3": "give it once", "=1": "a parameter", "level=1,5": "whole number",
		"span_level=-1": "span_level", "sort=slowest": "p99", "detail=all": "AllOpDetail",
	} {
		if status, _, body := get(t.Context(), server.URL+"?"+query); status != http.StatusBadRequest || !strings.Contains(body, why) {
			t.Errorf("%s gives %d %s", query, status, body)
		}
	}
}

func TestHandlerWhenBusyAndAfterAHangUp(t *testing.T) {
	testtool.SetLevel(t, 1)
	server := httptest.NewServer(profiler.Handler(profiler.WithMaxDuration(time.Hour)))
	defer server.Close()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go get(ctx, server.URL+"?seconds=3600&level=4")
	testtool.Await(t, "the window", func() bool { return sampler.Level() == 4 })

	if status, _, body := get(t.Context(), server.URL+"?level=2"); status != http.StatusConflict || sampler.Level() != 4 {
		t.Errorf("a second request gives %d %s, at level %d", status, body, sampler.Level())
	}
	hangUp()
	testtool.Await(t, "the level to be restored", func() bool { return sampler.Level() == 1 && !bridge.Status().Recording })
}
