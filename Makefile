MODULE  := github.com/rangebridge/rangebridge
VERSION ?= v0.1.0
ROUNDS  ?= 30
PUBLIC  := sampler bridge bridge/otlp nvtxspan ittspan profiler
SHELL   := bash
.SHELLFLAGS := -eu -o pipefail -c

.PHONY: demo test test-nocgo test-strict integration lint cross apicheck api-baseline bench soak module-zip

## demo: train for 110 steps, and profile the last 10
demo:
	SOT_EVENT_LEVEL=$${SOT_EVENT_LEVEL:-3} go run ./examples/train \
		-profiler_options 'batch_range=[100,110];state=CPU;tracer_option=OpDetail;profile_path=out/demo'

## test: the unit tests, with the race detector
test:
	go test -race ./...

## test-nocgo: the same, as a build with no native sinks sees them
test-nocgo:
	CGO_ENABLED=0 go test ./...

## test-strict: the tests that reach our C, under cgocheck2 and then AddressSanitizer
NATIVE := -run 'Conformance|PlainAPI|Misuse|Overlapped|Device|Races|Ending' ./bridge ./nvtxspan ./ittspan ./profiler
test-strict:
	GOEXPERIMENT=cgocheck2 go test -race $(NATIVE)
	go test -asan $(NATIVE)

## integration: the tests against real Nsight Systems, Jaeger and vendor headers
integration:
	tools/ensure nsys jaeger sdk
	go -C integration test -tags integration -count=1 -timeout 40m -v .

## lint: gofmt, go vet and golangci-lint, with cgo and without, and warnings for our C
lint:
	! gofmt -l . | grep .
	go mod tidy -diff
	go vet -tags integration ./...
	"$$(tools/ensure golangci-lint)" run --build-tags integration
	CGO_ENABLED=0 "$$(tools/ensure golangci-lint)" run
	$(CC) -fsyntax-only -Wall -Wextra -Wno-cast-function-type -Werror nvtxspan/*.c ittspan/*.c internal/native/*/*.c

## cross: compile for other platforms; needs aarch64-linux-gnu-gcc
cross:
	for target in darwin/arm64 windows/amd64 linux/386; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go vet ./...; \
	done
	CGO_ENABLED=1 GOARCH=arm64 CC=aarch64-linux-gnu-gcc go build ./...

## apicheck: fail if a released name has changed or gone
apicheck:
	apidiff=$$(tools/ensure apidiff); for p in $(PUBLIC); do \
		broken=$$("$$apidiff" -incompatible tools/api/$${p##*/}.export $(MODULE)/$$p); \
		test -z "$$broken" || { echo "$$p:"; echo "$$broken"; exit 1; }; \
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
	for round in $$(seq $(ROUNDS)); do out/bench.test -test.run '^$$' -test.bench . -test.benchtime 50ms; done >out/bench.txt
	go -C integration test -tags integration -run '^$$' -bench UnderNsys -benchtime 1x -timeout 30m . | grep '^BenchmarkCost' >out/nsys.txt
	"$$(tools/ensure benchstat)" -table .name -row /case,/from -col '/side@(floor ours)' -filter '.unit:ns/op' out/bench.txt out/nsys.txt
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./internal/profile/timeline ./cmd/rangebridge

## soak: ten million ranges, for memory and leaks
soak:
	SOAK=1 go test -count=1 -timeout 30m -v -run Soak ./internal/test/bench

## module-zip: the last commit as a folder that GOPROXY can name
module-zip: DIR := out/proxy/$(MODULE)/@v
module-zip:
	mkdir -p $(DIR)
	git archive --format=zip --prefix=$(MODULE)@$(VERSION)/ -o $(DIR)/$(VERSION).zip HEAD -- . ':!tools/dev' ':!tools/jaeger'
	git show HEAD:go.mod >$(DIR)/$(VERSION).mod
	echo '{"Version":"$(VERSION)"}' >$(DIR)/$(VERSION).info
	echo $(VERSION) >$(DIR)/list
