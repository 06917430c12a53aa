package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/appliance"
	"tfstate/internal/child"
	"tfstate/internal/client"
	"tfstate/internal/cluster"
	"tfstate/internal/config"
	"tfstate/internal/datadir"
	"tfstate/internal/problem"
)

// session is a command's connection to a store, which may be one that runs inside the command.
type session struct {
	target
	client *client.Client
	// started is set if this command runs the member.
	started bool
	close   func()
}

// openSession starts the local member if its store was made by --local. With anyStore it starts that of a stopped server too.
func openSession(cmd *cobra.Command, anyStore bool) (s session, err error) {
	s.close = func() {}
	create, _ := cmd.Flags().GetBool("local")
	if err := requireFilled(cmd, "server", "token", "data-dir"); err != nil {
		return s, err
	}
	dir := dataDir(cmd)
	endpoint, _ := datadir.ReadJSON[datadir.Endpoint](dir.EndpointFile()) // findTarget reports a failure
	switch configured := setting(cmd, "server") != ""; {
	case configured && create:
		return s, problem.New(problem.Invalid, "--local is given, and so is a server").Hint("leave out --local, or else --server and TFSTATE_SERVER")
	case configured:
	case create || endpoint.OnDemand || anyStore && cluster.HasData(dir):
		release, started, err := appliance.Attach(cmd.Context(), dir, version(), cmd.ErrOrStderr())
		if err != nil {
			return s, err
		}
		s.close, s.started = release, started
	case anyStore && !dir.InUse() && dir.Readable():
		return s, problem.New(problem.Invalid, "no server was given, and there is no local store in %s", dir).
			Hint("give --server and --token, or TFSTATE_SERVER and TFSTATE_TOKEN; to start a new store on this machine, add --local")
	}
	if s.target, err = findTarget(cmd); err != nil {
		s.close()
		return s, err
	}
	s.client = client.New(s.Config)
	end, release := s.client.KeepSession(cmd.Context()), s.close
	s.close = func() {
		end()
		release()
	}
	return s, nil
}

// describe says which store is used.
func (s session) describe(cmd *cobra.Command) string {
	switch {
	case s.local == nil:
		return "Store: " + strings.Join(s.Servers, ", ")
	case s.started:
		return "Store: local, in " + string(dataDir(cmd)) + " (running for this command only)"
	}
	return "Store: local, in " + string(dataDir(cmd)) + " (" + s.local.URL + ")"
}

func addRetryFlag(cmd *cobra.Command) {
	cmd.Flags().String("retry-for", "", "once begun, outwait an outage of the cluster for this `duration` ($TFSTATE_RETRY_FOR, default 1m)")
}

// patient returns a client for a run that has begun, and so has a state to save.
func (s session) patient(cmd *cobra.Command) (*client.Client, error) {
	patience, err := durationSetting(cmd, "retry-for", time.Minute)
	return s.client.WithPatience(patience), err
}

func durationSetting(cmd *cobra.Command, flag string, fallback time.Duration) (time.Duration, error) {
	text := cmp.Or(setting(cmd, flag), fallback.String())
	d, err := config.ParseDuration(text)
	if err != nil {
		return 0, usageError(cmd, "--%s cannot be %.40q: %w", flag, text, err)
	}
	return d, nil
}

// holdSignals returns a context that ends at the first signal to stop. From then on none ends this process, nor does a
// closed terminal or pipe, and it cannot be suspended: Terraform needs it to keep its lock and save its state.
// With sharedTerminal, Ctrl-C and Ctrl-Z are the child's business.
func holdSignals(cmd *cobra.Command, sharedTerminal bool, tell func(string)) context.Context {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	if !sharedTerminal {
		signal.Notify(signals, syscall.SIGTSTP)
	}
	ctx, interrupt := context.WithCancelCause(context.WithoutCancel(cmd.Context()))
	if err := context.Cause(cmd.Context()); err != nil {
		interrupt(err)
	}
	go func() {
		for sig := range signals {
			switch {
			case sig == syscall.SIGTSTP:
				tell("a run cannot be suspended, since its locks would lapse; Ctrl-C stops it")
			case sig == os.Interrupt && sharedTerminal && child.InForeground():
			case ctx.Err() == nil:
				interrupt(child.Signalled{Signal: sig})
				tell("stopping; an apply that has begun first saves its state")
			default:
				tell(fmt.Sprintf("still stopping; `kill -9 %d` ends it sooner, and may lose what was just created", os.Getpid()))
			}
		}
	}()
	return ctx
}
