package engine

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"tfstate/internal/host/lazyregexp"
)

var findingProvider = lazyregexp.New(`^- Finding (\S+) versions matching "(.+)"`)

// Init initialises the folder, with further arguments and environment entries.
// It never copies a state from one backend to another.
func (e Engine) Init(ctx context.Context, args, env []string) error {
	// Most of what init prints is advice for someone at a prompt. That is logged only if it fails.
	var advice []string
	constraints := map[string]string{}
	onLine := func(line string) {
		if match := findingProvider().FindStringSubmatch(line); match != nil {
			constraints[match[1]] = match[2]
		}
		if IsInitProgress(line) {
			e.log(line)
		} else {
			advice = append(advice, line)
		}
	}
	args = append([]string{"init", "-no-color", "-input=false"}, args...)
	err := e.run(ctx, command{args: args, env: env, onLine: onLine})
	if err != nil {
		for _, line := range advice {
			e.log(line)
		}
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		for i, provider := range failure.Unresolved {
			failure.Unresolved[i].Constraint = constraints[provider.Address]
		}
	}
	return err
}

// IsInitProgress reports whether a line of init says what it is installing.
func IsInitProgress(line string) bool {
	return strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "Downloading")
}

// BackendFile is the file in a data directory in which init records the backend.
const BackendFile = "terraform.tfstate"

// Backend is the backend that an init has configured.
type Backend struct {
	Type string `json:"type"`
	// Config has null for a setting that is not given.
	Config map[string]json.RawMessage `json:"config"`
}

// Setting returns a setting that is a string, or "".
func (b Backend) Setting(name string) string {
	var value string
	_ = json.Unmarshal(b.Config[name], &value)
	return value
}

// ReadBackend returns the backend that is recorded in a data directory such as .terraform, or the zero Backend.
func ReadBackend(dataDir string) Backend {
	var recorded struct {
		Backend Backend `json:"backend"`
	}
	if text, err := os.ReadFile(filepath.Join(dataDir, BackendFile)); err == nil {
		_ = json.Unmarshal(text, &recorded)
	}
	return recorded.Backend
}
