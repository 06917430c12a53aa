// Package engine drives terraform or tofu, and starts no process that is not needed.
package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tfstate/internal/child"
	"tfstate/internal/install"
	"tfstate/internal/problem"
)

// Engine runs one engine in one module's folder.
type Engine struct {
	Binary install.Binary
	Dir    string
	Env    []string
	// Mask is applied to every line before anything else sees it.
	Mask func(string) string
	// Log is given what the engine prints, other than a plan. It is never called twice at once.
	Log func(line string)
}

// Failure is a command that ended badly.
type Failure struct {
	// Summary is the engine's first error, or how it ended.
	Summary string
	// WantsInit is set if the engine asked for an init.
	WantsInit bool
	code      int
}

func (f *Failure) Error() string { return f.Summary }

// command is one process.
type command struct {
	args, env []string
	// lines gets the lines of standard output. If it is nil, data gets the bytes, which are neither masked nor logged.
	lines func(string)
	data  io.Writer
}

func (e Engine) run(ctx context.Context, c command) error {
	var mu sync.Mutex
	failure := &Failure{}
	serial := func(take func(string)) *lineWriter {
		return &lineWriter{take: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			take(e.Mask(line))
		}}
	}
	stdout, stderr := serial(c.lines), serial(func(line string) {
		if summary, ok := strings.CutPrefix(line, "Error: "); ok && failure.Summary == "" {
			failure.Summary = strings.TrimSpace(summary)
		}
		failure.WantsInit = failure.WantsInit || strings.Contains(line, "terraform init") || strings.Contains(line, "tofu init") ||
			strings.HasPrefix(line, "Error: Required plugins are not installed")
		e.Log(line)
	})
	cmd := exec.CommandContext(context.WithoutCancel(ctx), e.Binary.Path, c.args...) //nolint:gosec // running the engine is the job
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = e.Dir, slices.Concat(e.Env, c.env), stdout, stderr
	if c.lines == nil {
		cmd.Stdout = c.data
	}
	err := child.Run(ctx, cmd, child.Program)
	stdout.flush()
	stderr.flush()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if failure.code = exit.ExitCode(); failure.Summary == "" {
		failure.Summary = fmt.Sprintf("%s %s ended with %s", e.Binary.Name, c.args[0], exit)
	}
	return failure
}

// Init initialises the folder. It never copies a state from one backend to another.
func (e Engine) Init(ctx context.Context, args, env []string) error {
	var lines []string
	err := e.run(ctx, command{args: append([]string{"init", "-no-color", "-input=false"}, args...), env: env, lines: func(line string) {
		// The rest is advice for someone at a prompt.
		if strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "Downloading") {
			e.Log(line)
		} else {
			lines = append(lines, line)
		}
	}})
	if err != nil {
		for _, line := range lines {
			e.Log(line)
		}
	}
	return err
}

// Backend is what an init has settled on.
type Backend struct {
	Type string `json:"type"`
	// Config has null for a setting that is not given.
	Config map[string]json.RawMessage `json:"config"`
}

// Setting returns a setting that is a string, or "".
func (b Backend) Setting(name string) (value string) {
	_ = json.Unmarshal(b.Config[name], &value)
	return value
}

// ReadBackend returns the backend that is recorded in a data directory, or the zero Backend.
func ReadBackend(dataDir string) Backend {
	var recorded struct {
		Backend Backend `json:"backend"`
	}
	if text, err := os.ReadFile(filepath.Join(dataDir, "terraform.tfstate")); err == nil {
		_ = json.Unmarshal(text, &recorded)
	}
	return recorded.Backend
}

// query runs a command that prints JSON, in which secrets stand in clear.
func query[T any](ctx context.Context, e Engine, args ...string) (out T, err error) {
	var text bytes.Buffer
	if err := e.run(ctx, command{args: args, data: &text}); err != nil {
		return out, err
	}
	// A warning may come first.
	_, document, _ := bytes.Cut(append([]byte("\n"), text.Bytes()...), []byte("\n{"))
	if json.NewDecoder(io.MultiReader(strings.NewReader("{"), bytes.NewReader(document))).Decode(&out) != nil {
		return out, problem.New(problem.Internal, "%s %s did not print JSON", e.Binary.Name, args[0]).Hint("a wrapper around it must print nothing of its own")
	}
	return out, nil
}
