# Tools are built or installed into .cache, which git ignores.
CACHE          := $(CURDIR)/.cache
CONTROLLER_GEN := $(CACHE)/controller-gen-v0.23.0/controller-gen
APIDIFF_AT     := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF        := $(CACHE)/apidiff-$(APIDIFF_AT)/apidiff
OPERATOR       := examples/operator
TESTFLAGS      ?=
HISTORIES      ?= 50000

SHELL       := bash
.SHELLFLAGS := -euo pipefail -c
.PHONY: test test-newest test-newest-root test-newest-ctrlkit cover cover-root cover-ctrlkit
.PHONY: lint generate api api-check fetch-check e2e e2e-kro e2e-node bench bench-api soak fuzz mutants limits

test:
	go test $(TESTFLAGS) ./...
	go -C ctrlkit test $(TESTFLAGS) ./...

test-newest: test-newest-root test-newest-ctrlkit

test-newest-root:
	hack/test-newest.sh . k8s.io/api k8s.io/apimachinery

test-newest-ctrlkit:
	hack/test-newest.sh ctrlkit sigs.k8s.io/controller-runtime

cover: cover-root cover-ctrlkit

cover-root:
	hack/cover.sh .

cover-ctrlkit:
	hack/cover.sh ctrlkit

lint:
	@unformatted=$$(git ls-files -co --exclude-standard '*.go' | xargs gofmt -l); \
		[ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet ./...
	go -C ctrlkit vet ./... ./ctrltest/testdata/contract
	go -C $(OPERATOR) vet -tags e2e ./...
	bin=$$(hack/tool.sh golangci-lint); for module in . ctrlkit $(OPERATOR); do (cd $$module && "$$bin/golangci-lint" run ./...); done; \
		cd ctrlkit && "$$bin/golangci-lint" run ./ctrltest/testdata/contract

generate: $(CONTROLLER_GEN)
	"$(CONTROLLER_GEN)" object $$(go list -f 'paths={{.ImportPath}}' ./...)
	PATH="$(dir $(CONTROLLER_GEN)):$$PATH" go -C $(OPERATOR) generate -tags e2e ./...

api: $(APIDIFF)
	hack/api.sh "$(APIDIFF)" record . hack/api.record
	hack/api.sh "$(APIDIFF)" record ctrlkit hack/ctrlkit-api.record

api-check: $(APIDIFF)
	hack/api.sh "$(APIDIFF)" check . hack/api.record
	hack/api.sh "$(APIDIFF)" check ctrlkit hack/ctrlkit-api.record

fetch-check:
	hack/fetch-check.sh

e2e:
	assets=$${KUBEBUILDER_ASSETS:-$$(hack/tool.sh control-plane)}; \
		KUBEBUILDER_ASSETS=$$assets go -C $(OPERATOR) test -tags e2e -count=1 -timeout=30m $(TESTFLAGS) ./...

e2e-kro:
	assets=$${KUBEBUILDER_ASSETS:-$$(hack/tool.sh control-plane)}; chainsaw=$${KRO_DATA:+$$(hack/chainsaw.sh)}; \
		E2E_KRO=1 KUBEBUILDER_ASSETS=$$assets CHAINSAW=$$chainsaw KRO_DATA=$(abspath $(KRO_DATA)) \
		go -C $(OPERATOR) test -tags e2e -count=1 -timeout=20m -run='^TestKro' $(TESTFLAGS) ./e2e

e2e-node:
	assets=$${KUBEBUILDER_ASSETS:-$$(hack/tool.sh control-plane)}; node=$$(hack/node.sh "$$assets"); \
		PATH=$$PATH:/usr/sbin KUBEBUILDER_ASSETS=$$assets NODE_ASSETS=$$node \
		exec go -C $(OPERATOR) test -tags e2e -count=1 -timeout=45m $(TESTFLAGS) ./e2e

bench:
	go test -p=1 -run='^$$' -bench=. -benchmem -benchtime=300ms -count=3 ./... | tee /dev/stderr | go run ./internal/cmd/benchratio
	go -C ctrlkit test -run='^$$' -bench=. -benchtime=20000x -timeout=30m .

bench-api:
	assets=$${KUBEBUILDER_ASSETS:-$$(hack/tool.sh control-plane)}; \
		BENCH_API=1 KUBEBUILDER_ASSETS=$$assets go -C $(OPERATOR) test -tags e2e -run='^$$' -bench='^BenchmarkAPI$$' -benchtime=1x -timeout=30m ./e2e

soak:
	go test ./internal/soak -count=1 -timeout=0 -v -run='^TestSoak$$' -histories=$(HISTORIES) $(TESTFLAGS)

mutants:
	hack/mutants.sh $(MUTANTS)

limits:
	go test ./internal/soak -count=1 -v -run='^TestLimits$$'

fuzz:
	hack/fuzz.sh $(TARGETS)

$(CONTROLLER_GEN):
	GOBIN="$(@D)" go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

$(APIDIFF):
	GOBIN="$(@D)" go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_AT)
