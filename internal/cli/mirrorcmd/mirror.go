// Package mirrorcmd holds the commands under `tfstate mirror`, one to a file. Mirror lists them.
package mirrorcmd

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/mirror"
	"tfstate/internal/problem"
)

// Mirror returns `tfstate mirror`.
func Mirror() *cobra.Command {
	cmd := command.Group("mirror", "Serve providers and engines from the cluster", newAdd(), newList(), newRm(), newExport(), newImport())
	cmd.Long = `The cluster keeps archives of providers, and of terraform and tofu. Chains and workers install from it with
no setting. To an engine that you run by hand, /mirror/providers/ on any member is a network mirror.`
	return cmd
}

// uploader adds archives to the mirror, and reports on each.
type uploader struct {
	cmd    *cobra.Command
	client *client.Client
	held   map[api.ArchiveID]api.Archive
	done   []api.Archive
}

func newUploader(cmd *cobra.Command, c *client.Client) (*uploader, error) {
	all, err := listAll(cmd.Context(), c)
	u := &uploader{cmd: cmd, client: c, held: map[api.ArchiveID]api.Archive{}, done: []api.Archive{}}
	for _, one := range all {
		u.held[one.ArchiveID] = one
	}
	return u, err
}

// listAll fails where there can be no mirror. The list is merely empty there, so it is the status that says so.
func listAll(ctx context.Context, c *client.Client) ([]api.Archive, error) {
	all, err := client.List(ctx, c, api.ListArchives, api.Paging{}, 0)
	if err == nil && len(all) == 0 {
		_, err = client.Call(ctx, c, api.GetMirrorStatus, api.NoParams{})
	}
	return all, err
}

// checkSame fails if the mirror has other bytes under an archive's name.
func (u *uploader) checkSame(offered api.Archive) error {
	held, ok := u.held[offered.ArchiveID]
	if ok && held.SHA256 != offered.SHA256 {
		return mirror.OtherBytes(offered.ArchiveID, held.SHA256, offered.SHA256)
	}
	return nil
}

// has reports whether an upload would change nothing.
func (u *uploader) has(id api.ArchiveID) bool {
	held, ok := u.held[id]
	return ok && !held.Missing
}

func (u *uploader) upload(offered api.Archive, content *io.SectionReader) error {
	if err := u.checkSame(offered); err != nil {
		return err
	}
	if u.has(offered.ArchiveID) {
		return u.report(u.held[offered.ArchiveID])
	}
	params := api.PutArchiveParams{ArchiveID: offered.ArchiveID, SHA256: offered.SHA256, Checked: offered.Checked}
	stored, err := client.Upload(u.cmd.Context(), u.client, api.PutArchive, params, content)
	if err != nil {
		return err
	}
	stored.Changed = true // At the least, a member has got back a file that it had lost.
	return u.report(stored)
}

func (u *uploader) report(one api.Archive) error {
	u.done = append(u.done, one)
	switch {
	case command.WantsJSON(u.cmd):
		return nil
	case one.Changed:
		return command.PrintLine(u.cmd, "Added %s.", describe(one))
	}
	return command.PrintLine(u.cmd, "The mirror has %s already.", one.ArchiveID)
}

func (u *uploader) finish() error {
	if command.WantsJSON(u.cmd) {
		return command.PrintJSON(u.cmd, u.done)
	}
	return nil
}

func describe(one api.Archive) string {
	return fmt.Sprintf("%s (%s; checked: %s)", one.ArchiveID, problem.Size(one.Size), one.Checked)
}

func countArchives(n int) string { return english.Plural(n, "archive", "") }
