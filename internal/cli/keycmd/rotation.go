package keycmd

import (
	"bytes"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/config"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

const (
	// followTimeout is how long a step waits for the members, which take a few seconds to notice a new key file.
	followTimeout = 10 * time.Second
	pollEvery     = 200 * time.Millisecond
)

// rotation is one step of a rotation, on one key file.
type rotation struct {
	cmd  *cobra.Command
	path string
	ring *keyring.Ring
	// kind is what is rotated: the generation, or the authority that clients trust.
	kind keyring.Kind
	// waitFor is how long requireAllMembers waits.
	waitFor time.Duration
}

func newStep(use, short string, step func(rotation) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: command.ArgsFromUseLine}
	authority := cmd.Flags().Bool("authority", false, "rotate the authority that clients trust, not the generation")
	command.AddKeyFileFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, ring, err := command.LoadKeyFile(cmd)
		if err != nil {
			return err
		}
		kind := keyring.Generation
		if *authority {
			kind = keyring.ClientAuthority
		}
		return step(rotation{cmd: cmd, path: path, ring: ring, kind: kind, waitFor: followTimeout})
	}
	return command.AddJSONFlag(cmd)
}

// commandFor returns the command line of another step of this rotation, for a message.
func (r rotation) commandFor(step string) string {
	if r.kind == keyring.ClientAuthority {
		step += " --authority"
	}
	return "`tfstate key " + step + "`"
}

// needsReload reports whether members get the file as a copy from systemd, and so do not notice when it changes.
func (r rotation) needsReload() bool { return r.path == config.InstalledKeyFile }

// readyFunc reports whether a member, which holds these keys of the rotated kind, is ready for a step.
type readyFunc func(member api.Member, keys api.Keys) bool

// requireAllMembers waits a little for every member to be ready. notReady ends the error's sentence about one that is not.
func (r rotation) requireAllMembers(ready readyFunc, notReady string) error {
	target, err := command.FindTarget(r.cmd)
	if err != nil {
		return err
	}
	c := client.New(target.Config)
	deadline := time.Now().Add(r.waitFor)
	for {
		status, err := client.Call(r.cmd.Context(), c, api.GetCluster, api.NoParams{})
		if err != nil {
			return err
		}
		if !status.Quorum {
			return problem.New(problem.Unavailable, "the cluster is not serving").Hint("see `tfstate cluster status`; nothing was changed")
		}
		name, found := r.firstNotReady(status.Members, ready)
		if !found {
			return nil
		}
		if time.Now().After(deadline) {
			return r.notReadyError(name, notReady)
		}
		time.Sleep(pollEvery)
	}
}

// firstNotReady passes over members that have not joined. One that has not told its keys is not ready.
func (r rotation) firstNotReady(members []api.Member, ready readyFunc) (name string, found bool) {
	for _, member := range members {
		if !member.Joined {
			continue
		}
		keys := member.Generations
		if r.kind == keyring.ClientAuthority {
			keys = member.Authorities
		}
		if keys == nil || !ready(member, *keys) {
			return member.Name, true
		}
	}
	return "", false
}

func (r rotation) notReadyError(member, notReady string) error {
	var reload string
	if r.needsReload() {
		reload = ", run `systemctl reload tfstate` on each"
	}
	return problem.New(problem.Conflict, "member %s %s", member, notReady).
		Hint("copy %s to every member%s, and see that all are up; nothing was changed", r.path, reload)
}

// saveAndReport replaces the key file with ring, and says what has been done.
func (r rotation) saveAndReport(ring *keyring.Ring, format string, args ...any) error {
	if err := r.requireFileUnchanged(); err != nil {
		return err
	}
	if err := replaceKeyFile(r.path, ring); err != nil {
		return err
	}
	printErr := command.Report(r.cmd, entriesOf(ring), format, args...)
	if r.needsReload() {
		command.Say(r.cmd, "Each member, this one too, takes the file at `systemctl reload tfstate`.")
	}
	return printErr
}

// requireFileUnchanged reads the key file anew. Saving over a key that another command has just added would lose that key.
func (r rotation) requireFileUnchanged() error {
	now, err := keyring.Load(r.path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now.Marshal(), r.ring.Marshal()) {
		return problem.New(problem.Conflict, "nothing was done, since %s has changed meanwhile", r.path).
			Hint("see `tfstate key list`, and run the command again")
	}
	return nil
}

// replaceKeyFile writes behind any link, and keeps the file's owner and mode, so that the service can still read it.
func replaceKeyFile(path string, ring *keyring.Ring) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return disk.Replace(path, ring.Marshal())
}
