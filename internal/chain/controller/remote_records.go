package controller

import (
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// The JSON of the types in this file is the stored format. TestStoredFormat pins it.

// remoteMode says what is to become of a remote run's plan.
type remoteMode struct {
	// Speculative is set for a plain `plan`.
	Speculative bool `json:"speculative,omitempty"`
	// Saved is set for `plan -out`. Its plan holds up no other run while it waits.
	Saved bool `json:"saved,omitempty"`
	// AutoApply is set for `apply -auto-approve`.
	AutoApply   bool `json:"auto_apply,omitempty"`
	Destroy     bool `json:"destroy,omitempty"`
	RefreshOnly bool `json:"refresh_only,omitempty"`
}

// remoteInfo is what a runRecord has only for the plan or the apply of a remote run.
type remoteInfo struct {
	remoteMode
	// Open is set in the plan's record for as long as the remote run is in its workspace's queue.
	Open bool `json:"open,omitempty"`
	// AppliedIn is the number of the run that applies the plan, once that is approved.
	AppliedIn   uint64 `json:"applied_in,omitempty"`
	CancelledBy string `json:"cancelled_by,omitempty"`
}

// The values of queuedRemote.Phase.
const (
	remoteQueued  = "queued"
	remoteRunning = "running"
	// remotePlanned is the phase between the plan and its approval.
	remotePlanned = "planned"
)

// queuedRemote is a remote run to which something can still happen. It owns all of that run's uploads.
type queuedRemote struct {
	ID storedID `json:"id"`
	// Number is that of the run which plans. Current is the same, or else that of the run which applies.
	Number  uint64 `json:"number"`
	Current uint64 `json:"current"`
	remoteMode
	Phase string `json:"phase"`
	// Since is when the phase began.
	Since time.Time `json:"since"`

	By      string `json:"by"`
	ByAdmin bool   `json:"by_admin,omitempty"`
	Pool    string `json:"pool"`
	// CredentialKey is auth.Caller.KeyUntilRevoked of whoever has started it. It is cleared once someone else approves the plan.
	CredentialKey string `json:"credential_key,omitempty"`
	// Secrets names those of the workspace's environment. Reads has the grants by which its modules may read other states.
	Secrets []string `json:"secrets,omitempty"`
	Reads   []string `json:"reads,omitempty"`

	// Document holds a remoteDocument, and Source the archive that the client has uploaded.
	Document blob.Ref `json:"document"`
	Source   blob.Ref `json:"source"`
	// Plan is nil until there is one with changes.
	Plan *storedPlan `json:"plan,omitempty"`
	// PlanJSON and PlanForShow are those of api.RunOutcome.
	PlanJSON    blob.Ref `json:"plan_json,omitzero"`
	PlanForShow blob.Ref `json:"plan_for_show,omitzero"`
}

type storedRemote = store.Record[queuedRemote]

func (q queuedRemote) id() api.InstanceID { return q.ID.toAPI() }

func (q queuedRemote) key() string { return remoteKey(q.id(), q.Number) }

// blobs returns the uploads that the record owns.
func (q queuedRemote) blobs() []blob.Ref {
	refs := []blob.Ref{q.Document, q.Source, q.PlanJSON, q.PlanForShow}
	if q.Plan != nil {
		refs = append(refs, q.Plan.Blob)
	}
	return slices.DeleteFunc(refs, func(ref blob.Ref) bool { return ref.ID == "" })
}

// remoteDocument is the stored form of api.RemoteSpec. Workers download these bytes as they are.
type remoteDocument struct {
	Engine           string            `json:"engine"`
	WorkingDirectory string            `json:"working_directory,omitempty"`
	Vars             map[string]string `json:"vars,omitempty"`
	Env              map[string]string `json:"env,omitempty"`
	Variables        map[string]string `json:"variables,omitempty"`
	Targets          []string          `json:"targets,omitempty"`
	Replace          []string          `json:"replace,omitempty"`
	Destroy          bool              `json:"destroy,omitempty"`
	RefreshOnly      bool              `json:"refresh_only,omitempty"`
	NoRefresh        bool              `json:"no_refresh,omitempty"`
	Saved            bool              `json:"saved,omitempty"`
	Host             string            `json:"host,omitempty"`
}

// configurationRecord is the archive that a client has uploaded for a remote run. Its key has a lease.
type configurationRecord struct {
	ID     storedID    `json:"id"`
	Upload string      `json:"upload"`
	By     string      `json:"by"`
	Lease  store.Lease `json:"lease"`
	// Run is the number of the run that has taken it. Request is a digest of what that run was asked to do.
	Run     uint64 `json:"run,omitempty"`
	Request string `json:"request,omitempty"`
}
