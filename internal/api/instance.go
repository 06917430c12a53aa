package api

import "time"

// Instance is what is known of one instance of a chain from its applies.
type Instance struct {
	// Store is the ID of the store that answered.
	Store string `json:"store"`
	// Engine is the one that the chain was last applied with, in any instance.
	Engine  string          `json:"engine,omitempty"`
	Modules []AppliedModule `json:"modules"`
}

// The parts of an applied module that are stored as uploads.
const (
	PartSource  = "source"
	PartInputs  = "inputs"
	PartOutputs = "outputs"
)

// AppliedModule is the last apply of a module. It is stored before that apply begins.
type AppliedModule struct {
	Name string `json:"name"`
	// Progress is how far the apply, or a later destroy, has got.
	Progress      string `json:"progress"`
	Engine        string `json:"engine"`
	EngineVersion string `json:"engine_version,omitempty"`
	Repo          string `json:"repo,omitempty"`
	Commit        string `json:"commit,omitempty"`
	Path          string `json:"path,omitempty"`
	OwnBackend    bool   `json:"own_backend,omitempty"`
	// OwnLineage is that of the state in its own backend, if that held resources.
	OwnLineage string `json:"own_lineage,omitempty"`
	// Secrets names the stored secrets that its inputs refer to. Whoever records it must be able to read them.
	Secrets []string `json:"secrets,omitempty"`
	// Needs lists every module that this one stands on, at any distance.
	Needs []string `json:"needs,omitempty"`
	// FormerNeeds are those of earlier applies. They count until an apply succeeds without them.
	FormerNeeds []string `json:"former_needs,omitempty"`
	// Fingerprint covers the source and the inputs, and PinsDigest the providers' versions. StateVersion is the version that the apply left.
	Fingerprint  string `json:"fingerprint"`
	SourceDigest string `json:"source_digest"`
	PinsDigest   string `json:"pins_digest,omitempty"`
	StateVersion uint64 `json:"state_version,omitempty"`
	// Outputs names those that the source declared at the last success. One that is null is in no state.
	Outputs []string `json:"outputs,omitempty"`
	// Revealing names the outputs that hold a secret without being marked as sensitive.
	Revealing []string `json:"revealing,omitempty"`
	// Parts maps each part to the ID of its upload.
	Parts map[string]string `json:"parts"`
	// Who is user@host of the run. The server sets Time and Actor.
	Who   string    `json:"who,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	Actor string    `json:"actor,omitempty"`
}

// The values of AppliedModule.Progress.
const (
	ProgressBegun  = "begun"
	ProgressFailed = "failed"
	ProgressDone   = "done"
)

// Upload names bytes that are kept for an hour, or for as long as a record refers to them.
type Upload struct {
	ID string `json:"id"`
}

// Done answers a change that has nothing more to report.
type Done struct {
	Changed bool `json:"changed"`
}
