package workspace

import (
	"cmp"
	"context"
	"maps"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/store/space"
)

// KeyPrefix begins the key of a workspace:
//
//	workspace/<org>/<name>   record
const KeyPrefix = "workspace/"

func keyOf(name api.StateName) string { return KeyPrefix + string(name) }

// record is the stored settings of a workspace. api.Workspace explains the fields. The zero record has the defaults.
type record struct {
	Runs      runSettings       `json:"runs,omitzero"`
	Tags      map[string]string `json:"tags,omitempty"`
	Updated   time.Time         `json:"updated"`
	UpdatedBy string            `json:"updated_by"`
}

// runSettings are the settings that decide what a remote run does, and with which secrets.
type runSettings struct {
	Remote           bool              `json:"remote,omitempty"`
	Pool             string            `json:"pool,omitempty"`
	Vars             map[string]string `json:"vars,omitempty"`
	Env              map[string]string `json:"env,omitempty"`
	WorkingDirectory string            `json:"working_directory,omitempty"`
	TerraformVersion string            `json:"terraform_version,omitempty"`
}

func (r runSettings) execution() string {
	if r.Remote {
		return api.ExecutionRemote
	}
	return api.ExecutionLocal
}

// view takes the summary of the workspace's state, or nil.
func (s *Service) view(name api.StateName, rec record, state *api.State) api.Workspace {
	return api.Workspace{
		Name: name, Execution: rec.Runs.execution(), Pool: cmp.Or(rec.Runs.Pool, s.DefaultPool),
		Vars: copyOf(rec.Runs.Vars), Env: copyOf(rec.Runs.Env), Tags: copyOf(rec.Tags),
		WorkingDirectory: rec.Runs.WorkingDirectory, TerraformVersion: rec.Runs.TerraformVersion,
		Updated: rec.Updated, UpdatedBy: rec.UpdatedBy, State: state,
	}
}

// copyOf never returns nil.
func copyOf(entries map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, entries)
	return result
}

// Measure is a space.Measure. A workspace's settings count against whoever changed them last.
func (s *Service) Measure(ctx context.Context, tally *space.Tally) error {
	return space.Each(ctx, s.Store, KeyPrefix, func(key string, rec record, size space.Size) {
		credential := audit.CredentialOf(rec.UpdatedBy)
		tally.Add(space.Owner{Credential: credential, Since: rec.Updated, Kind: space.Workspaces, Name: key[len(KeyPrefix):]}, size)
	})
}
