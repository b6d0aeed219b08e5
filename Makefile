MODULE  := github.com/rangebridge/rangebridge
VERSION ?= v0.1.0
ROUNDS  ?= 30
# The packages that have been released, and so have a baseline in tools/api.
PUBLIC  := sampler bridge bridge/otlp nvtxspan ittspan profiler flight observe
# Every module that holds code. Those in tools only pin versions.
MODULES := . $(patsubst %/go.mod,%,$(wildcard examples/*/go.mod)) integration
# The modules of the unit tests, which build with the oldest Go that go.mod allows.
UNITS   := $(filter-out integration,$(MODULES))
FLOOR   := go$(shell awk '$$1 == "go" { print $$2 }' go.mod)
SHELL   := bash
.SHELLFLAGS := -eu -o pipefail -c

.PHONY: demo demo-services test test-floor test-newest test-nocgo test-strict test-gpu out/gpu.test integration lint cross apicheck api-baseline bench soak module-zip

## demo: profile the last 10 of 110 training steps, then write a page that explains a slow request
demo:
	SOT_EVENT_LEVEL=$${SOT_EVENT_LEVEL:-3} go run ./examples/train \
		-profiler_options 'batch_range=[100,110];state=CPU;tracer_option=OpDetail;profile_path=out/demo'
	rm -f out/kept.jsonl
	SOT_EVENT_LEVEL=2 SOT_KEEP=auto SOT_OUTPUT=out/kept.jsonl OTEL_TRACES_SAMPLER=always_off go run ./examples/kept
	go run ./cmd/rangebridge view --output out/kept.html out/kept.jsonl

## demo-services: stall requests in Go, C and Python behind a gateway, then write a page that follows each to its culprit
demo-services:
	go build -o out/ ./cmd/rangebridge
	CPATH=$$(echo "$$(tools/ensure sdk)"/cuda-nvtx-*/targets/*/include) go -C examples/services build -tags nvtx -o ../../out/ .
	rm -f out/services.*.jsonl
	SOT_OUTPUT=out/services.%p.jsonl out/services -rangebridge out/rangebridge -python "$$(tools/ensure python)"
	out/rangebridge view --output out/services.html out/services.*.jsonl

## test: the unit tests, with the race detector, less the slow ones that the next three targets run
# By default the detector makes each test binary sleep for a second as it exits. Tests also wait, so one more
# package runs than there are processors. make lint runs go vet.
test:
	for m in $(UNITS); do GORACE=atexit_sleep_ms=0 go -C $$m test -race -short -vet=off -p $$(($$(getconf _NPROCESSORS_ONLN) + 1)) ./...; done

## test-floor: the unit tests with the oldest Go and dependencies, which go.mod states
test-floor:
	for m in $(UNITS); do GOTOOLCHAIN=$(FLOOR) go -C $$m test ./...; done

## test-newest: the unit tests with the newest Go and dependencies, in a copy of each go.mod, and the search for iter.Pull in real binaries
# That search fails on a new release of Go until newestGo in internal/native/coro is raised. Keep the change if it then passes.
# Not "go get -u", which would also ask the proxy for this module on behalf of those inside it.
test-newest: PUBLISHED := {{with .Module}}{{if not (or .Main .Replace)}}{{.Path}}@upgrade{{end}}{{end}}
test-newest:
	GOTOOLCHAIN=$$(go list -m -f '{{.Version}}' toolchain@latest); export GOTOOLCHAIN; go version; \
	copy=$$(mktemp -d); trap 'rm -rf "$$copy"' EXIT; \
	for m in $(UNITS); do \
		cp $$m/go.mod $$m/go.sum "$$copy"; \
		go -C $$m get -modfile "$$copy/go.mod" $$(go -C $$m list -deps -test -f '$(PUBLISHED)' ./... | sort -u); \
		go -C $$m test -mod=mod -modfile "$$copy/go.mod" ./...; \
	done; \
	go -C integration test -tags integration -count=1 -run '^Test(PullIs|PluginsMayPull)' .

## test-nocgo: the unit tests, as a build with no native sinks sees them
test-nocgo:
	for m in $(UNITS); do CGO_ENABLED=0 go -C $$m test ./...; done

## test-strict: the tests that reach our C, under cgocheck2 and then AddressSanitizer
NATIVE := -run 'Conformance|PlainAPI|Misuse|Overlapped|Device|Races|Ending|ExitFinishes' ./bridge ./nvtxspan ./ittspan ./profiler ./internal/native/libc
test-strict:
	GOEXPERIMENT=cgocheck2 go test -race $(NATIVE)
	go test -asan $(NATIVE)

## test-gpu: the checks that need an NVIDIA GPU; with none, it fails
test-gpu: out/gpu.test
	out/gpu.test

## out/gpu.test: those checks as one file, with the command and its shim inside, to copy to a GPU machine
out/gpu.test:
	go build -o out/gpu/rangebridge ./cmd/rangebridge
	out/gpu/rangebridge shim --output out/gpu/librangebridge.so
	CGO_ENABLED=1 go -C integration test -c -tags gpu -overlay gpu/overlay.json -o ../$@ ./gpu

## integration: the tests against real Nsight Systems, Jaeger and vendor headers
integration:
	tools/ensure nsys jaeger sdk ptxas onednn python
	go -C integration test -tags integration -count=1 -timeout 40m -v .

## lint: gofmt, go mod tidy, go vet and golangci-lint in every module, with cgo and without, warnings for our C, ruff and mypy for our Python, and Biome and tsc for view's page
lint:
	! gofmt -l . | grep .
	lint=$$(tools/ensure golangci-lint); for m in $(MODULES); do ( \
		echo "lint $$m"; \
		cd $$m; \
		go mod tidy -diff; \
		go vet -tags integration,gpu ./...; \
		"$$lint" run --allow-serial-runners --build-tags integration,gpu; \
		CGO_ENABLED=0 "$$lint" run --allow-serial-runners; \
	); done
	$(CC) -fsyntax-only -Wall -Wextra -Wno-cast-function-type -Werror nvtxspan/*.c ittspan/*.c internal/native/*/*.c integration/gpu/device/*.c
	$(CC) -fsyntax-only -Wall -Wextra -Werror -I internal/native/abi cmd/rangebridge/internal/run/shim/src/*.c
	ruff=$$(tools/ensure ruff); "$$ruff" check --no-cache examples integration; "$$ruff" format --no-cache --check examples integration
	"$$(tools/ensure mypy)" --strict --cache-dir /dev/null --python-executable "$$(tools/ensure python)" examples/services/embedder.py integration/programs/worker/worker.py
	"$$(tools/ensure biome)" ci --error-on-warnings --config-path tools/page cmd/rangebridge/internal/report/view/page/*.{js,ts,css}
	"$$(tools/ensure tsc)" --project tools/page

## cross: compile for other platforms; needs aarch64-linux-gnu-gcc
# go vet needs only the types of what it imports, so those are compiled without optimizing.
cross:
	for m in $(MODULES); do \
		for target in darwin/arm64 windows/amd64 linux/386; do \
			CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go -C $$m vet -gcflags='all=-N -l -dwarf=false' ./...; \
		done; \
		CGO_ENABLED=1 GOARCH=arm64 CC=aarch64-linux-gnu-gcc go -C $$m build -o /dev/null ./...; \
	done

## apicheck: fail if a released name has changed or gone, and the changelog's upgrade steps do not name it
apicheck:
	apidiff=$$(tools/ensure apidiff); for p in $(PUBLIC); do \
		broken=$$("$$apidiff" -incompatible tools/api/$${p##*/}.export $(MODULE)/$$p); \
		for name in $$(sed 's/^- //; s/:.*//' <<<"$$broken"); do \
			sed -n '/^### What you must change/,/^### /p' CHANGELOG.md | grep -F "\`$${p##*/}.$$name\`" >/dev/null || { echo "$$p:"; echo "$$broken"; exit 1; }; \
		done; \
	done

## api-baseline: record today's API as the released one
api-baseline:
	mkdir -p tools/api
	apidiff=$$(tools/ensure apidiff); for p in $(PUBLIC); do \
		GOFLAGS=-trimpath "$$apidiff" -w tools/api/$${p##*/}.export $(MODULE)/$$p; \
	done

## bench: each cost beside its floor, interleaved
bench:
	mkdir -p out
	go test -c -o out/bench.test ./internal/test/bench
	for round in $$(seq $(ROUNDS)); do out/bench.test -test.run '^$$' -test.bench . -test.skip Allowance -test.benchtime 50ms; done >out/bench.txt
	go -C integration test -tags integration -run '^$$' -bench 'UnderNsys|Server' -benchtime 1x -timeout 30m . | grep '^BenchmarkCost' >out/nsys.txt
	go -C integration test -tags integration -run '^$$' -bench '^BenchmarkRun$$' -benchtime 1x . >out/run.txt
	"$$(tools/ensure benchstat)" -table .name -row /case,/from -col '/side@(floor ours)' -filter '.unit:ns/op' out/bench.txt out/nsys.txt out/run.txt
	out/bench.test -test.run '^$$' -test.bench Allowance -test.benchtime 5s
	go -C integration test -tags integration -run '^$$' -bench '^BenchmarkWhy$$' -benchtime 1x -timeout 30m . | grep -o 'Why .*'
	go -C integration test -tags integration -run '^$$' -bench '^BenchmarkAcross' -benchtime 1x .
	go -C integration test -tags integration -run '^$$' -bench '^BenchmarkPage' -benchtime 5x .
	grep -E '^BenchmarkRun(Rate|Idle)' out/run.txt
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./internal/profile/timeline ./cmd/rangebridge

## soak: ten million ranges, and a million requests under the flight recorder, for memory and leaks; ten million looks at goroutines; the slow unit tests under the race detector
soak:
	go test -race ./...
	SOAK=1 go test -count=1 -timeout 30m -v -run Soak ./internal/test/bench
	go test -race -count=1 -timeout 30m -v -run Restless ./internal/native/goroutine -looks 10000000

## module-zip: the last commit as a folder that GOPROXY can name, less the modules inside it
module-zip: DIR := out/proxy/$(MODULE)/@v
module-zip:
	mkdir -p $(DIR)
	git archive --format=zip --prefix=$(MODULE)@$(VERSION)/ -o $(DIR)/$(VERSION).zip HEAD -- . \
		$$(git ls-tree -r --name-only HEAD | sed -n 's|\(.*\)/go\.mod$$|:!\1|p')
	git show HEAD:go.mod >$(DIR)/$(VERSION).mod
	echo '{"Version":"$(VERSION)"}' >$(DIR)/$(VERSION).info
	echo $(VERSION) >$(DIR)/list
