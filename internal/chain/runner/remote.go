package runner

import (
	"context"
	"fmt"
	"io"

	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/tree"
)

// The remote run of a workspace is a chain of one module, whose ID IsWorkspace. It differs from any other in three ways:
//
//   - It takes no lock but that of its state. The workspace's queue keeps its runs apart.
//   - It records no module. A destroy is a plan like any other, of the files that the user has then.
//   - It fails where an approved plan is void, since its user is waiting and can plan again.

// Remote has the options that only a remote run has.
type Remote struct {
	// CalledModules, if set, is put in .terraform before init. The run then has the very modules that its user's init has fetched.
	CalledModules *tree.Tree
	// Host is the name by which the user knows the cluster.
	Host string
	// KeepJSON, if set, is given the plan's JSON, and the form of it that `show` asks for.
	KeepJSON func(plan, forShow []byte)
}

// remoteCredentials returns the block of a CLI configuration with which terraform_remote_state reads other workspaces, or "".
// TF_TOKEN_ would not do: its name may hold a colon, and a version manager's shell script drops such a variable.
func (j *job) remoteCredentials() string {
	if j.Remote.Host == "" || !j.config.MayReadRemoteState() {
		return ""
	}
	return fmt.Sprintf("credentials %q {\n  token = %q\n}\n", j.Remote.Host, j.ModuleToken)
}

// restoreCalledModules must follow the removal of the last init's files.
func (j *job) restoreCalledModules(ctx context.Context) error {
	if j.Remote.CalledModules == nil || len(j.Remote.CalledModules.Entries) == 0 {
		return nil
	}
	own := j.workingCopy()
	return own.Restore(ctx, tree.Changes{Written: j.Remote.CalledModules.Moved(".", own.dir+"/.terraform")})
}

// digestCalledModules makes an init due when they have changed.
func (j *job) digestCalledModules(sum io.Writer) {
	if j.Remote.CalledModules == nil {
		return
	}
	for _, e := range j.Remote.CalledModules.Entries {
		_, _ = fmt.Fprintf(sum, "%q %q\n", e.Path, e.Version)
	}
}

func (j *job) keepJSON(ctx context.Context, document []byte, planned engine.Planned) error {
	if j.Remote.KeepJSON == nil {
		return nil
	}
	forShow, err := j.engine.ForShow(ctx, planned, j.pullArgs()...)
	if err != nil {
		return fmt.Errorf("read the providers' schemas: %w", err)
	}
	j.Remote.KeepJSON(document, forShow)
	return nil
}
