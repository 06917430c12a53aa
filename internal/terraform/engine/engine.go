// Package engine runs the commands of terraform or tofu, and reads what they print. "Engine" stands for either.
//
// Begin with [Engine], whose run method starts every process. Each command has a file: init.go, plan.go, show.go
// and apply.go, and outputs.go for `state pull`.
package engine

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"tfstate/internal/terraform/child"
	"tfstate/internal/terraform/install"
)

// Engine runs one engine in one module's folder.
type Engine struct {
	Binary install.Binary
	Dir    string
	Env    []string
	// Mask hides secrets. It is applied to all text before that is logged or returned, except for states and outputs.
	Mask func(string) string
	// Log is given what the engine prints, other than a plan. It is never called twice at once.
	Log func(line string)
	// LogOutputs also gives it the outputs that an apply prints at its end.
	LogOutputs bool
}

// command is one run of the engine.
type command struct {
	args []string
	env  []string // added to Engine.Env
	// onLine is given each line of standard output, not yet masked.
	onLine func(string)
	// rawOutput is given standard output if onLine is nil. Those bytes are neither masked nor logged.
	rawOutput io.Writer
}

// run runs a command to its end, and logs its standard error. It returns a *Failure unless the exit status is 0.
func (e Engine) run(ctx context.Context, c command) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var mu sync.Mutex // Lines of the two streams are handled one at a time.
	var interrupted atomic.Bool
	linesTo := func(handle func(string)) *lineWriter {
		return &lineWriter{onLine: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			if strings.HasPrefix(line, "Interrupt received") {
				interrupted.Store(true)
			}
			handle(line)
		}}
	}
	var diagnosed diagnostics
	stdout := linesTo(c.onLine)
	stderr := linesTo(func(line string) {
		diagnosed.read(line)
		e.log(line)
	})

	cmd := exec.CommandContext(context.WithoutCancel(ctx), e.Binary.Path, c.args...) //nolint:gosec // running the engine is the job
	cmd.Dir = e.Dir
	cmd.Env = slices.Concat(e.Env, c.env)
	cmd.Stderr = stderr
	cmd.Stdout = stdout
	if c.onLine == nil {
		cmd.Stdout = c.rawOutput
	}
	ctx, stop := withoutSecondInterrupt(ctx, &interrupted)
	defer stop()
	err := child.Run(ctx, cmd, child.Program)
	stdout.flush()
	stderr.flush()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return e.failure(c.args[0], exit, diagnosed)
	}
	return err
}

func (e Engine) log(line string) { e.Log(e.Mask(line)) }

// withoutSecondInterrupt returns a context that ends with ctx, unless the engine says that it has been interrupted
// already. That happens when systemd sends SIGTERM to every process of a unit. At a second interrupt the engine would
// exit without saving its state.
func withoutSecondInterrupt(ctx context.Context, interrupted *atomic.Bool) (context.Context, func()) {
	delayed, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		cause, _ := errors.AsType[child.Signalled](context.Cause(ctx))
		if cause.Signal == syscall.SIGTERM {
			time.Sleep(time.Second) // If the engine got the same signal, this gives it time to say so.
		}
		if !interrupted.Load() {
			cancel(context.Cause(ctx))
		}
	})
	return delayed, func() {
		stop()
		cancel(nil)
	}
}
