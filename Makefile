# Tools are pinned in the go.mod files under hack/, and built on first use.
TOOLS := bin/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen
GOLANGCI_LINT := $(TOOLS)/golangci-lint
ACTIONLINT := $(TOOLS)/actionlint

# What "make dist" builds. docs/releasing.md has the defaults of those that are empty here.
VERSION ?= $(shell go run -buildvcs=true ./hack/version)
PLATFORMS ?=
IMAGE ?=
DOWNLOAD_URL ?=
DIST ?= dist
STRICT ?= false

# An IMAGE with no tag gets the version. Under a tag that stays the same, an upgrade would keep the old Pods.
TAGGED_IMAGE = $(IMAGE)$(if $(IMAGE),$(if $(findstring :,$(notdir $(IMAGE))),,:$(VERSION)))

# Tests and releases are built alike, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# The linter's cache has absolute paths, so a shared one reports on files of other checkouts.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the plugin and the server into bin/
	go build -o bin/ ./plugin/kubectl-rollout_gate ./webhook/rollout-gate-webhook
	ln -sf kubectl-rollout_gate bin/kubectl_complete-rollout_gate

.PHONY: dist
dist: ## Build a release into dist/: archives, krew manifest, image, Helm chart, install YAML, clusterctl files
	go -C hack/dist run . --checkout='$(CURDIR)' --out='$(abspath $(DIST))' --version='$(VERSION)' \
		--platforms='$(PLATFORMS)' --image='$(TAGGED_IMAGE)' --download-url='$(DOWNLOAD_URL)' --strict='$(STRICT)'

.PHONY: push
push: $(filter dist,$(MAKECMDGOALS)) ## Push the image that "make dist" has built, as IMAGE
	$(if $(IMAGE),,$(error give the image's name, as in IMAGE=REGISTRY/rollout-gate-webhook))
	go -C hack/dist tool crane push '$(abspath $(DIST))/image' '$(TAGGED_IMAGE)'

.PHONY: manifests
manifests: ## Print the whole install, with IMAGE as the server's image
	@go run ./plugin/kubectl-rollout_gate install --image='$(IMAGE)' --dry-run -o yaml

.PHONY: test
test: test-unit test-e2e ## Run all but the slow tests

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster
	go test ./...
	go -C hack/dist test ./...
	go -C test/alerts test ./...

# The property tests have no goroutines, and the race detector would make them many times slower.
RACE_PACKAGES = $(filter-out %/property,$(shell go list ./webhook/... ./plugin/... ./pkg/...))

.PHONY: test-race
test-race: ## Run the server's and the plugin's tests under the race detector; needs a C compiler
	@cc=$$(go env CC); command -v $${cc%% *} >/dev/null || \
		{ echo "The race detector needs a C compiler, and $$cc isn't installed. Install gcc, or name another compiler in CC." >&2; exit 1; }
	CGO_ENABLED=1 go test -race -timeout 30m $(RACE_PACKAGES)

.PHONY: test-e2e
test-e2e: ## Run the tests in the lab; RUN=pattern picks some
	cd test && go test -count=1 -p 1 -timeout 70m $(if $(RUN),-run '$(RUN)' -v) ./...

.PHONY: test-all
test-all: test test-race test-slow test-older test-node ## Run every test, with the race detector, the faults, an older Cluster API and real Nodes

.PHONY: test-slow
test-slow: ## Run the rest of the catalogue, the faults, the move and the shards, and the property test on a broken rule
	go test -tags slow -count=1 -run '^TestSlow' ./pkg/gate/property ./pkg/wave/property
	cd test && go test -tags slow -count=1 -parallel 2 -timeout 70m -run '^TestSlow' ./e2e

# The gate's rule, the jams and the generations: what depends on how Cluster API's controllers behave.
CORE_SCENARIOS := ^Test(ABadImage|AReplacementThatBreaks|ASecondChange|ARollback|AHeldCluster|ATopology|WithMaxSurgeZero|OnDelete|ParallelDeletions|EachChange|ScaleUpAndRemediation|ExpiringCertificates)

.PHONY: test-older
test-older: ## Run the core scenarios on Cluster API v1.13
	cd test && ROLLOUT_GATE_LAB_CLUSTER_API=v1.13 go test -count=1 -timeout 70m -run '$(CORE_SCENARIOS)' ./e2e

.PHONY: test-node
test-node: ## Follow the README on real kubelets, with cert-manager and Prometheus; needs Debian, root and micromamba
	cd test && go test -tags node -count=1 -timeout 70m -v ./node

.PHONY: demo
demo: ## Watch a bad rollout be held, fixed and released
	@cd test && go build -o ../bin/lab/ ./cmd/demo && exec ../bin/lab/demo

.PHONY: demo-fleet
demo-fleet: ## Watch a bad image stop in dev, and its fix reach production last
	@cd test && go build -o ../bin/lab/ ./cmd/demo && exec ../bin/lab/demo -fleet

.PHONY: lab
lab: ## Run a management cluster with a Cluster in it, until Ctrl-C
	@cd test && go build -o ../bin/lab/ ./cmd/lab && exec ../bin/lab/lab

.PHONY: bench
bench: ## Measure the figures of docs/performance.md; ARGS=-h lists the options
	@cd test && go build -o ../bin/lab/ ./bench && exec ../bin/lab/bench $(ARGS)

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Regenerate deep copies, CRDs, RBAC, webhook configurations, the chart's templates and the reference
	$(CONTROLLER_GEN) object crd paths=./pkg/api/... output:crd:dir=manifests/crd
	$(CONTROLLER_GEN) rbac:roleName=rollout-gate webhook paths=./webhook/... paths=./pkg/owner/... \
		output:rbac:dir=manifests/rbac output:webhook:dir=manifests/webhook
	go run ./hack/chart
	go run ./hack/reference > docs/reference.md
	go run ./plugin/internal/reference docs/commands.md

.PHONY: screenshot
screenshot: ## Draw the README's picture, docs/status.svg, from what the plugin prints
	go test -count=1 ./plugin/internal/cmd -run '^TestTheReadmesPicture' -update-screens

.PHONY: verify
verify: ## Fail if generated files or go.mod files are stale
	hack/verify.sh

.PHONY: vet
vet: ## Type-check all code, tests included
	go vet -tags slow ./...
	cd test && go vet -tags slow,node ./...
	cd hack/dist && go vet ./...
	cd test/alerts && go vet ./...
	cd test/certmanager && go vet ./...

.PHONY: lint
lint: $(GOLANGCI_LINT) $(ACTIONLINT) ## Run golangci-lint on all code, and actionlint on the workflows
	$(ACTIONLINT) -shellcheck= -pyflakes= .github/workflows/*.yaml
	$(GOLANGCI_LINT) run --build-tags slow
	cd test && ../$(GOLANGCI_LINT) run --build-tags slow,node
	cd hack/dist && ../../$(GOLANGCI_LINT) run
	cd test/alerts && ../../$(GOLANGCI_LINT) run
	cd test/certmanager && ../../$(GOLANGCI_LINT) run

$(CONTROLLER_GEN): hack/tools/go.mod
	go -C hack/tools build -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

$(GOLANGCI_LINT): hack/tools/go.mod
	go -C hack/tools build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(ACTIONLINT): hack/actionlint/go.mod
	go -C hack/actionlint build -o ../../$@ github.com/rhysd/actionlint/cmd/actionlint
