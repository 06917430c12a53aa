version: "2"
run:
  build-tags: [programs, faults, soak, dist]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  disable:
    - govet # `make lint` runs go vet itself
  settings:
    errcheck:
      exclude-functions:
        # Closed after reading only.
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (go.etcd.io/etcd/server/v3/storage/backend.Backend).Close
    gosec:
      excludes:
        - G115 # conversions of sizes and counts, which are bounded where they enter
        - G304 # opening the files that the user names is the job
    misspell:
      ignore-rules: [misspelt]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Tests start programs, use seeded randomness and spell out the protocol's statuses.
      - path: _test\.go|^internal/e2e/harness/
        linters: [gosec, usestdlibvars]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tfstate]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
