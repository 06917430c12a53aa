# Tools that are not on PATH are installed into .tools.
export PATH := $(PATH):$(CURDIR)/.tools/bin

# The race detector needs a C compiler. Without one, the tests run without it.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# The end-to-end tests wait a lot, so more of their packages run at once than there are cores.
E2E_PARALLEL ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2)
# All packages but the end-to-end tests.
PACKAGES = $(shell go list ./... | grep -v /internal/e2e)
# These have the race detector only in test-race. Their tests share no data between goroutines, or link OPA, which it makes slow to build and to run.
WITHOUT_RACE = $(addprefix tfstate/internal/,backup backup/fork backup/offsite chain/controller chain/policy chain/policy/opa chain/pulls daemon \
	lint manual mirror/bundle mirror/relay state/statefile state/workspace store/cluster/etcdfile terraform/nesting terraform/source terraform/tfconfig) \
	$(filter-out %/progress,$(shell go list ./internal/cli/... ./internal/server/...))
# The end-to-end tests also run the oldest engines that the manual promises, and a Terraform with const variables.
ENGINE_VERSIONS = terraform@1.3.9 tofu@1.9.1 terraform@1.15.5
PACKAGE_TOOLS = terraform tofu providers conftest minio rclone
E2E_TOOLS = terraform tofu $(ENGINE_VERSIONS) providers more-providers postgres terragrunt gitea etcd prometheus chromium minio rclone
FAULTS ?= 272
# How many clusters test-faults, test-damage and test-forks run side by side. They mostly wait.
CLUSTERS ?= 4
ROUNDS ?= 1
WALKS ?= 30
SEED ?= 1
FUZZTIME ?= 30s
BENCH ?= .
# The tag on this commit; or else the last tag and the commit's time, which package managers sort rightly.
VERSION ?= $(patsubst v%,%,$(or $(shell git describe --tags --exact-match 2>/dev/null),$(or $(shell git describe --tags --abbrev=0 2>/dev/null),0.0.0)+git$(shell git log -1 --format=%ct)))

.PHONY: build dist generate tools test test-quick test-packages test-e2e lint test-race test-differential test-dist test-systemd test-journey test-faults test-damage test-forks test-offsite bench-offsite test-upgrade test-model test-providers fuzz bench soak screenshots demo

build: ## the static binary, ./tfstate
	CGO_ENABLED=0 go build -trimpath -o tfstate .

dist: ## archives, deb and rpm packages and checksums, in dist/; VERSION=1.2.3 names them
	@.ci/tools goreleaser
	VERSION=$(VERSION) goreleaser release --snapshot --clean --timeout 1h -f goreleaser.yaml

generate: ## the files that are made from the code
	go generate ./...

tools: ## the programs that lint and test need; each of those also installs its own
	@.ci/tools golangci-lint $(PACKAGE_TOOLS) $(E2E_TOOLS)

test-quick: ## the tests of each package's own logic; needs nothing but Go
	@go test -short -vet=off $(PACKAGES)

test: ## everything but the long runs, with real terraform, tofu and etcd
	@$(MAKE) --no-print-directory --keep-going test-packages test-e2e

# Without GORACE, every process under the race detector would sleep for a second at its end.
# The build tag "programs" marks the tests of a package that need a program from outside. `make lint` runs go vet.
test-packages: ## test-quick, with the race detector, and with the tests that need git, conftest, an engine, or an S3 or SFTP server
	@.ci/tools $(PACKAGE_TOOLS)
	@go test -tags programs -vet=off $(WITHOUT_RACE)
	@GORACE=atexit_sleep_ms=0 go test -tags programs -vet=off $(RACE) $(filter-out $(WITHOUT_RACE),$(PACKAGES))

test-e2e: ## the tests of the real binary
	@.ci/tools $(E2E_TOOLS)
	go test -vet=off -p $(E2E_PARALLEL) -timeout 18m ./internal/e2e/...

# golangci-lint's cache holds absolute paths. A cache that two checkouts share reports the other checkout's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache
lint:
	@.ci/tools golangci-lint
	go build ./...
	go vet -tags programs,faults,soak,dist ./...
	go mod tidy -diff
	golangci-lint run

test-race: ## all of test, with every process under the race detector
	@.ci/tools $(PACKAGE_TOOLS) $(E2E_TOOLS)
	@GORACE=atexit_sleep_ms=0 go test -tags programs -vet=off -race $(PACKAGES)
	E2E_RACE=1 go test -count=1 -timeout 60m ./internal/e2e/...

test-faults: ## the long fault run, with partitions, damage, reverts, clocks and disks; needs Linux, iproute2 and nftables
	go test -tags faults -count=1 -timeout 3h -parallel $(CLUSTERS) -v ./internal/e2e/faults -run 'TestFaults(Long|Leave|Reach|Catch)' -faults.count $(FAULTS) -faults.seed $(SEED)

test-damage: ## every kind of damage to a stopped member's files, after every history
	go test -tags faults -count=1 -timeout 3h -parallel $(CLUSTERS) -v ./internal/e2e/damage -run TestDamageLong -damage.rounds $(ROUNDS) -damage.seed $(SEED)

test-upgrade: ## a rolling upgrade from the first release and back, under load; needs the git history
	@.ci/tools terraform tofu providers
	go test -tags faults -count=1 -timeout 30m -v ./internal/e2e/faults ./internal/e2e/layout -run 'TestRollingUpgrade|OfTheFirstRelease'

test-model: ## the model of the rules of a write, with wider bounds
	go test -count=1 -timeout 60m -v ./internal/state -run TestModel -model.wide

test-forks: ## every order of reverting, stopping and starting three members, and then WALKS longer sequences
	@.ci/tools tofu
	go test -tags faults -count=1 -timeout 3h -parallel $(CLUSTERS) -v ./internal/e2e/forks -forks.all -forks.walks $(WALKS) -forks.seed $(SEED)

test-offsite: ## members are killed and the off-site target is broken under writes, and then the site is destroyed; ROUNDS times
	@.ci/tools minio
	go test -count=1 -timeout 3h -v ./internal/e2e/offsite -run TestTheSiteIsDestroyed -offsite.long -offsite.rounds $(ROUNDS) -offsite.seed $(SEED)

bench-offsite: ## what the off-site copy costs
	@.ci/tools minio
	@go test ./internal/e2e/offsite -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 30m

test-differential: ## generated repositories, each run by hand and as a chain
	@.ci/tools terraform tofu providers
	go test -count=1 -timeout 60m ./internal/e2e/layout -run 'ByHand$$' -differential.count 20 -differential.seed $(SEED)

test-dist: dist ## the archive, the rpm, the container image and go install; needs Linux, root, rpm, man and buildah
	@.ci/tools tofu
	go test -tags dist -count=1 -timeout 30m -v ./internal/e2e/packaging -run TestDist

test-systemd: ## three hosts follow docs/operate/install.md under real systemd; needs Linux, root, debootstrap, systemd-container and iproute2
	@.ci/tools tofu
	$(MAKE) dist VERSION=0.0.1 && mkdir -p .tools/older && cp dist/*.deb .tools/older
	$(MAKE) dist VERSION=0.0.2
	go test -tags dist -count=1 -timeout 30m -v ./internal/e2e/packaging -run TestSystemd

test-journey: ## from the first release to a lost site and its restore, under real systemd; needs what test-systemd does, and the git history
	@.ci/tools goreleaser tofu providers gitea minio rclone
	test -d .tools/deb/first || packaging/build-deb 0.0.1 .tools/deb/first 8501f14
	packaging/build-deb 0.0.2 .tools/deb/current
	go test -tags dist -count=1 -timeout 60m -v ./internal/e2e/packaging -run TestJourney

test-providers: ## twenty rounds of ten parallel modules on a cold provider cache, with each engine
	@.ci/tools terraform tofu providers
	go test -count=1 -timeout 30m ./internal/e2e/chain -run TestColdProviderCache -cold.rounds 20

fuzz: ## every fuzz target in turn
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' internal | while IFS=': ' read -r file _ target; do \
		echo "$$target"; go test -tags programs "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit; \
	done

# E2E_BINARY=/path/to/tfstate measures that binary in place of one built from this checkout.
bench: ## the figures in docs/internals/performance.md; PEER=URL and PEER_CA=FILE name a terraform-backend-etcd to measure against
	@.ci/tools terraform tofu providers more-providers etcd terragrunt consul postgres gitea
	@go test -p 1 -v ./internal/e2e/pulls ./internal/e2e/remote -run '^$$' -bench '$(BENCH)' -benchtime 1x
	@go test ./internal/e2e/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 90m -peer '$(PEER)' -peer.ca '$(if $(PEER_CA),$(abspath $(PEER_CA)))'

soak: ## 5,000 versions of a 10 MB state on three members
	go test -tags soak ./internal/e2e/bench -run '^$$' -bench Soak -benchtime 1x -timeout 60m

screenshots: ## every page of the console, in both themes and two widths, in .tools/screenshots
	@.ci/tools terraform tofu providers chromium
	go test -count=1 ./internal/e2e/console -run 'TestConsolePagesFit|TestThePageOfAPlan' -console.screenshots $(CURDIR)/.tools/screenshots

demo: build ## three members, a real apply, and the leader killed in the middle of it
	@command -v terraform >/dev/null || .ci/tools tofu
	@docs/examples/demo/run
