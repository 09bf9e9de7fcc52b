# Tools are pinned in hack/tools/go.mod, and built on first use.
TOOLS := bin/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen
GOLANGCI_LINT := $(TOOLS)/golangci-lint

IMAGE ?= rollout-gate-webhook:dev

# Tests and releases are built alike, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the plugin and the server into bin/
	go build -o bin/ ./plugin/kubectl-rollout_gate ./webhook/rollout-gate-webhook

.PHONY: image
image: ## Build the server's image with Docker, as IMAGE
	CGO_ENABLED=0 GOOS=linux go build -o bin/image/ ./webhook/rollout-gate-webhook
	docker build --tag $(IMAGE) --file Dockerfile bin/image

.PHONY: manifests
manifests: ## Print the whole install, with IMAGE as the server's image
	@kubectl kustomize manifests | sed 's|image: rollout-gate-webhook:dev$$|image: $(IMAGE)|'

.PHONY: test
test: test-unit test-e2e ## Run every test

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster
	go test ./...

.PHONY: test-e2e
test-e2e: ## Run the tests in the lab; RUN=pattern picks some
	cd test && go test -count=1 -p 1 -timeout 70m $(if $(RUN),-run '$(RUN)' -v) ./...

.PHONY: demo
demo: ## Watch a bad rollout be held, mended and released
	@cd test && go build -o ../bin/lab/ ./cmd/demo && exec ../bin/lab/demo

.PHONY: lab
lab: ## Run a management cluster with a Cluster in it, until Ctrl-C
	@cd test && go build -o ../bin/lab/ ./cmd/lab && exec ../bin/lab/lab

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Regenerate deep copies, CRDs, RBAC and webhook configurations
	$(CONTROLLER_GEN) object crd paths=./pkg/api/... output:crd:dir=manifests/crd
	$(CONTROLLER_GEN) rbac:roleName=rollout-gate webhook paths=./webhook/... \
		output:rbac:dir=manifests/rbac output:webhook:dir=manifests/webhook

.PHONY: verify
verify: ## Fail if generated files or go.mod files are stale
	hack/verify.sh

.PHONY: vet
vet: ## Type-check all code, tests included
	go vet ./...
	cd test && go vet ./...

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run golangci-lint on all code, tests included
	$(GOLANGCI_LINT) run
	cd test && ../$(GOLANGCI_LINT) run

$(CONTROLLER_GEN): hack/tools/go.mod
	go -C hack/tools build -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

$(GOLANGCI_LINT): hack/tools/go.mod
	go -C hack/tools build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
