package chaincmd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/chain"
	"tfstate/internal/chain/worker"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/config"
	"tfstate/internal/host/systemd"
)

// workerFlags are the flags of `chain worker` that have no variable.
type workerFlags struct {
	name        string
	concurrency int
	passEnv     []string
	handover    string
}

func newWorker() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Start a worker, which performs submitted chains and remote runs",
		Long: `Claim the runs of submitted chains and of workspaces, and perform them here. The token needs only work:POOL.

Modules run any code, as this user. Whoever can get a module run in a pool can see that pool's other runs.`,
		Example: "  TFSTATE_TOKEN=$(cat worker.token) tfstate chain worker --server https://10.0.0.1:14443 --ca-file ca.pem",
		Args:    command.ArgsFromUseLine,
	}
	var given workerFlags
	flags := cmd.Flags()
	flags.String("pool", "", "take the runs of this `pool` ($TFSTATE_POOL, default \"default\")")
	flags.StringVar(&given.name, "name", "", "the worker's `name` in statuses (default: the host name)")
	flags.IntVar(&given.concurrency, "concurrency", config.DefaultConcurrency, "how many `runs` may be under way at once")
	flags.String("run-timeout", "", "interrupt a run after this `duration` ($TFSTATE_RUN_TIMEOUT, default 2h)")
	flags.String("drain", "", "at a stop, let runs go on for this `duration` before interrupting them ($TFSTATE_DRAIN, default 10s)")
	flags.StringSliceVar(&given.passEnv, "pass-env", nil, "also give modules this `variable` of the environment; may be repeated")
	flags.StringVar(&given.handover, "handover", "", "be a member's own worker, and take everything from its worker.handover `directory`")
	addWorkDirFlag(cmd)
	addMirrorFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		const asJSON = false
		log := systemd.NewLogger(cmd.ErrOrStderr(), slog.LevelInfo, asJSON)
		if flags.Changed("handover") {
			return runHandedOver(cmd, given.handover, log)
		}
		return runWorker(cmd, given, log)
	}
	return cmd
}

// runHandedOver runs a member's own worker, which the package installs as a service of its own.
func runHandedOver(cmd *cobra.Command, dir string, log *slog.Logger) error {
	if cmd.Flags().NFlag() > 1 || dir == "" {
		return command.UsageError(cmd, "--handover takes a directory, and no other flag; the settings are the member's")
	}
	err := worker.RunHandedOver(holdSignalsAndLog(cmd, log), dir, log)
	return command.ServiceFailure(cmd, err)
}

func runWorker(cmd *cobra.Command, given workerFlags, log *slog.Logger) error {
	cfg, err := workerConfig(cmd, given)
	if err != nil {
		return err
	}
	target, err := command.FindTarget(cmd)
	if err != nil {
		return err
	}
	cfg.Log = log
	cfg.InMember = target.Local != nil && command.Setting(cmd, "token") == ""
	const hint = "run it as another user, with --server and a token"
	switch {
	case cfg.InMember:
		log.Warn("this worker can read the member's data directory, so it takes only chains submitted with admin:*", "hint", hint)
	case target.Local != nil:
		log.Warn("this worker can read the member's data directory, and so can the modules that it runs", "hint", hint)
	case target.LoggedIn:
		log.Warn("this worker uses your login, and the modules that it runs can read that", "hint", hint)
	}
	c := client.New(target.Config)
	cfg.Connect = func() worker.Connection { return worker.Connection{Claims: c, Runs: c, Authority: target.Authority} }
	return worker.Run(holdSignalsAndLog(cmd, log), cfg)
}

func holdSignalsAndLog(cmd *cobra.Command, log *slog.Logger) context.Context {
	return command.HoldSignals(cmd, command.SignalOptions{Tell: func(message string) { log.Info(message) }})
}

// workerConfig reads and checks the flags, apart from those that choose the server.
func workerConfig(cmd *cobra.Command, given workerFlags) (cfg worker.Config, err error) {
	hostname, _ := os.Hostname()
	shortHostname, _, _ := strings.Cut(hostname, ".")
	cfg.Name = cmp.Or(given.name, shortHostname, "worker")
	cfg.Pool = cmp.Or(command.Setting(cmd, "pool"), chain.DefaultPool)
	cfg.Concurrency = given.concurrency
	cfg.Host, err = hostOf(cmd)
	if err != nil {
		return cfg, err
	}
	cfg.Timeout, err = command.DurationSetting(cmd, "run-timeout", config.DefaultRunTimeout)
	if err != nil {
		return cfg, err
	}
	cfg.Drain, err = command.DurationSetting(cmd, "drain", config.DefaultDrain)
	if err != nil {
		return cfg, err
	}
	if err := checkWorkerConfig(cmd, cfg); err != nil {
		return cfg, err
	}
	if err := worker.CheckPassed(given.passEnv); err != nil {
		return cfg, fmt.Errorf("--pass-env: %w", err)
	}
	// The modules are other people's code, so they get neither this user's git credentials nor the whole environment.
	cfg.Host.Ambient = false
	cfg.Host.Environ = worker.CleanEnviron(os.Environ(), given.passEnv)
	return cfg, nil
}

func checkWorkerConfig(cmd *cobra.Command, cfg worker.Config) error {
	if err := command.RequireFilled(cmd, "pool"); err != nil {
		return err
	}
	if err := chain.CheckPool(cfg.Pool); err != nil {
		return err
	}
	if cfg.Concurrency < 1 || cfg.Concurrency > config.MaxConcurrency {
		return command.UsageError(cmd, "--concurrency must be from 1 to %d", config.MaxConcurrency)
	}
	if cfg.Timeout < time.Second || cfg.Timeout > config.MaxRunTimeout {
		return command.UsageError(cmd, "--run-timeout must be from 1s to %s", config.FormatDuration(config.MaxRunTimeout))
	}
	return nil
}
