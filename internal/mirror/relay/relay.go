// Package relay lets the engine of a run install from the cluster's mirror and module registry, with no setting.
//
// By itself, an engine knows only one address, wants a token and a certificate for that, and shows only the status of a failure.
// So for the length of an init, a relay on loopback speaks both protocols, and passes the requests on through the run's own client.
//
// Begin with [Init.Run]. config.go points the engine at the relay, and server.go answers it. download.go also has the engines themselves.
package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/mirror/origin"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/providers"
)

// Init is one init of a module.
type Init struct {
	Client *client.Client
	Engine engine.Engine
	// Args are further arguments for init.
	Args   []string
	Cache  providers.Cache
	Module providers.Module
	// HasCloudBackend is set if the module keeps its state through a cloud block, or through backend "remote".
	// The engine must then discover that host's services by itself, so it also fetches modules by itself.
	HasCloudBackend bool

	// throughFolder does on any system what is needed on macOS. See folder.go.
	throughFolder bool
}

// Run takes each provider from the cluster's mirror if that has a version which fits, and otherwise from its registry.
// It leaves providers alone if the user has said where they come from, or if the mirror is not in use.
func (i Init) Run(ctx context.Context) error {
	offer, err := client.Call(ctx, i.Client, api.GetMirrorOffer, api.NoParams{})
	if hasNoMirror(err) {
		return i.runPlain(ctx)
	}
	if err != nil {
		return fmt.Errorf("ask the cluster what its mirror has: %w", err)
	}
	y := &relay{client: i.Client, scratch: i.Module.Scratch, upstreamProblems: map[string]string{}}
	defer y.close()
	setup, err := i.setUp(ctx, y, offer)
	if err != nil {
		return err
	}
	if !setup.hasProviders() && setup.hostBlocks == "" {
		return i.suggestMirror(i.runPlain(ctx))
	}
	if setup.hasProviders() {
		i.Cache.Store = offer.Store
	}
	return i.Cache.Init(ctx, i.Module, func(args, env []string) error { return i.runRelayed(ctx, y, setup, args, env) })
}

func (i Init) runPlain(ctx context.Context) error {
	return i.Cache.Init(ctx, i.Module, func(args, env []string) error { return i.Engine.Init(ctx, slices.Concat(args, i.Args), env) })
}

// runRelayed first offers the engine only the mirror. It would otherwise ask a registry too, and fail if that cannot be reached.
// It runs init again with the registries of the providers that the mirror lacks, if those answer.
func (i Init) runRelayed(ctx context.Context, y *relay, setup setup, args, env []string) error {
	var direct []string
	for {
		configured, err := setup.environment(i.Module, env, direct)
		if err != nil {
			return err
		}
		report, err := i.runQuietly(ctx, slices.Concat(args, i.Args), configured)
		failure := y.firstFailure()
		if failure != nil && err != nil && ctx.Err() == nil {
			return failure
		}
		missing := i.missingFrom(setup, err, direct)
		if len(missing) == 0 {
			report()
			return i.suggestMirror(err)
		}
		missing, err = y.fillFolder(ctx, setup.folder, missing)
		if err != nil {
			return err
		}
		for _, provider := range missing {
			if err := i.checkWayOut(ctx, y, provider, missing); err != nil {
				return err
			}
			i.Engine.Log(fmt.Sprintf("The cluster's mirror has no version of %s that fits, so it comes from its registry.", provider.Address))
			direct = append(direct, provider.Address)
		}
	}
}

// runQuietly logs only what init installs. Report logs the rest, which is of no use if init is to be repeated.
func (i Init) runQuietly(ctx context.Context, args, env []string) (report func(), err error) {
	var mu sync.Mutex
	var held []string
	quiet := i.Engine
	quiet.Log = func(line string) {
		if engine.IsInitProgress(line) {
			i.Engine.Log(line)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		held = append(held, line)
	}
	err = quiet.Init(ctx, args, env)
	return func() {
		for _, line := range held {
			i.Engine.Log(line)
		}
	}, err
}

// unresolved returns the providers for which init has failed, with their whole addresses and what they are pinned to.
func (i Init) unresolved(err error) []engine.Unresolved {
	failure, byEngine := errors.AsType[*engine.Failure](err)
	if !byEngine || len(failure.OutdatedPins) > 0 {
		return nil
	}
	pins, _ := providers.Pins("", i.Module.LockFile) // The engine reports a mistake in it.
	all := slices.Clone(failure.Unresolved)
	for n := range all {
		all[n].Address = providers.FullAddress(all[n].Address, i.Module.Engine)
		if pin := slices.IndexFunc(pins, func(p providers.Pinned) bool { return p.Address == all[n].Address }); pin >= 0 {
			all[n].Constraint = pins[pin].Version
		}
	}
	slices.SortFunc(all, func(a, b engine.Unresolved) int { return strings.Compare(a.Address, b.Address) })
	return all
}

// missingFrom returns the providers that init has looked for in the mirror, in vain.
func (i Init) missingFrom(setup setup, err error, direct []string) []engine.Unresolved {
	if !setup.hasProviders() {
		return nil
	}
	return slices.DeleteFunc(i.unresolved(err), func(p engine.Unresolved) bool {
		return slices.Contains(direct, p.Address) || slices.Contains(setup.impliedProviders, p.Address)
	})
}

// checkWayOut fails soon if a provider's registry cannot be reached. An engine would try for much longer.
// The error's command adds all that are missing.
func (i Init) checkWayOut(ctx context.Context, y *relay, provider engine.Unresolved, missing []engine.Unresolved) error {
	host, _, _ := strings.Cut(provider.Address, "/")
	err := origin.Probe(ctx, host, i.Module.Getenv)
	if err == nil {
		return nil
	}
	if upstream := y.upstreamProblem(provider.Address); upstream != "" {
		err = fmt.Errorf("%w; nor can the mirror fetch it: %s", err, upstream)
	}
	wanted := strings.TrimSpace(provider.Address + " " + provider.Constraint)
	return withCommand(fmt.Errorf("the cluster's mirror does not have %s for %s, and %w", wanted, api.ThisPlatform, err), missing)
}

// suggestMirror adds the command to the failure of an engine that could not reach a registry.
func (i Init) suggestMirror(err error) error {
	unreachable := slices.DeleteFunc(i.unresolved(err), func(p engine.Unresolved) bool { return !p.Unreachable })
	if len(unreachable) == 0 || i.Cache.Mirror != "" {
		return err
	}
	own, _ := providers.ReadCLIConfig(i.Module) // The engine has reported a mistake in it.
	if own.ChoosesInstallation() {
		return err // The mirror would not be used.
	}
	return withCommand(err, unreachable)
}

func withCommand(err error, missing []engine.Unresolved) error {
	command := "tfstate mirror add"
	for _, provider := range missing {
		command += " " + api.MirrorAddFlag(provider.Address, provider.Constraint)
	}
	return problem.New(problem.Conflict, "%w", err).
		Hint("run `%s --platform %s`; across an air gap, give those flags to `tfstate mirror export FILE`, and import that file",
			command, api.ThisPlatform)
}
