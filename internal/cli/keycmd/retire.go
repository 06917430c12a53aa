package keycmd

import (
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

func newRetire() *cobra.Command {
	return newStep("retire", "Remove the generations before the active one", retire)
}

// retire goes ahead only once no member uses an older key, and no member's data is still sealed with one.
func retire(r rotation) error {
	ids, active := r.ring.IDs(r.kind)
	older := ids[:slices.Index(ids, active)]
	if len(older) == 0 {
		return command.Report(r.cmd, entriesOf(r.ring), "There is no %s older than the active one, %s.", r.kind, active)
	}
	hasMoved := func(member api.Member, keys api.Keys) bool {
		if r.kind == keyring.Generation && member.SealedWith != active {
			return false
		}
		return keys.Active == active
	}
	if err := r.requireAllMembers(hasMoved, "has not moved to "+active+" yet"); err != nil {
		return err
	}
	if err := r.requireNoPendingFork(); err != nil {
		return err
	}
	if err := command.Confirm(r.cmd, "Remove %s %v from %s?", r.kind, older, r.path); err != nil {
		return err
	}
	ring, err := r.ring.Retire(r.kind)
	if err != nil {
		return err
	}
	if r.kind == keyring.ClientAuthority {
		return r.saveAndReport(ring, "Retired the old authority. Copy the file to every member.")
	}

	// Older backups need the old generation, so the file as it was is kept before it is replaced.
	copyPath := r.path + ".retired-" + older[0]
	if err := disk.WriteFile(copyPath, r.ring.Marshal(), 0o600); err != nil {
		return err
	}
	return r.saveAndReport(ring, "Retired the old generation. Copy the file to every member and to its safe place. "+
		"Older backups open only with %s: move that to the safe place, and keep it as long as them.", copyPath)
}

// requireNoPendingFork fails while a member has a saved copy of forked data, which only the generation of that time opens.
func (r rotation) requireNoPendingFork() error {
	if r.kind != keyring.Generation {
		return nil
	}
	target, err := command.FindTarget(r.cmd)
	if err != nil {
		return err
	}
	status, err := client.Call(r.cmd.Context(), client.New(target.Config), api.GetCluster, api.NoParams{})
	if err != nil {
		return err
	}
	for _, member := range status.Members {
		if member.PendingForks > 0 {
			return problem.New(problem.Conflict, "member %s has yet to hand over the data of a fork, which may need the old generation", member.Name).
				Hint("`tfstate cluster status` says why; nothing was changed")
		}
	}
	return nil
}
