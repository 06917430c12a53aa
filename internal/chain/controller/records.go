package controller

import (
	"encoding/json"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// The JSON of the types in this file and in runrecords.go is the stored format. TestStoredFormat pins it.

// instanceRecord is all that is known of a submitted instance.
// Copies of a record share what its pointers lead to, so those values are replaced and never changed in place.
type instanceRecord struct {
	ID   storedID `json:"id"`
	Spec spec     `json:"spec"`

	// These fields hold what people have asked for.

	// PollsRequested counts the requests to poll the repositories afresh, such as a submit or a retry.
	PollsRequested uint64    `json:"asked"`
	Paused         bool      `json:"paused,omitempty"`
	Retry          bool      `json:"retry,omitempty"`
	Deleting       *deletion `json:"deleting,omitempty"`
	// RetriedBy is who last asked for a retry of the spec and the commits as they are now.
	RetriedBy person `json:"retried_by,omitzero"`
	// Once has the options of the retry that is due, if it has any.
	Once *onceOptions `json:"once,omitempty"`
	// LastRequest is the last cancellation, retry or resumption, if that had an ETag.
	LastRequest seenRequest `json:"last_request,omitzero"`
	// SubmittedBefore has those who submitted earlier generations with the same digest, until that is applied.
	SubmittedBefore []person `json:"submitted_before,omitempty"`
	// ByHand is set from an apply on someone's own machine until an apply or a drift check has shown how things stand.
	ByHand *applyByHand `json:"by_hand,omitempty"`
	// Following is set if the spec is from a file in git.
	Following *following `json:"following,omitempty"`

	// These fields hold what the controller has found.

	// PollsDone is the value of PollsRequested at the last poll. No apply, plan or drift check is queued while the two differ.
	PollsDone uint64 `json:"answered"`
	// PolledGeneration is the generation of the spec whose repositories were last polled.
	PolledGeneration uint64 `json:"observed"`
	// Hash is the specHash. It is empty until the commits of the observed generation are known.
	Hash          string            `json:"hash,omitempty"`
	Commits       map[string]string `json:"commits,omitempty"`
	SourceProblem *sourceProblem    `json:"source,omitempty"`

	// These fields are about runs.

	Queued *queuedRun  `json:"queued,omitempty"`
	Active *activeRun  `json:"active,omitempty"`
	Last   *lastRun    `json:"last,omitempty"`
	Plan   *storedPlan `json:"plan,omitempty"`
	Drift  drift       `json:"drift,omitzero"`
	// Deferred is set while a run that could not begin waits to be tried again.
	Deferred    deferral  `json:"deferred,omitzero"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Runs is the number of the newest run.
	Runs       uint64      `json:"runs"`
	Conditions []condition `json:"conditions"`
}

// person is a credential's name, and the auth.Caller.Owner of that credential.
type person struct {
	Name  string `json:"name"`
	Owner string `json:"owner"`
}

// seenRequest is what a person has asked for, on seeing the instance with this ETag.
type seenRequest struct {
	By   string `json:"by"`
	Verb string `json:"verb"`
	ETag string `json:"etag"`
}

// applyByHand is a run on a user's own machine that has applied something.
type applyByHand struct {
	Run string `json:"run"`
	By  string `json:"by"`
}

// storedID is the stored form of api.InstanceID.
type storedID struct {
	Chain    string `json:"chain"`
	Instance string `json:"instance"`
}

func (id storedID) toAPI() api.InstanceID { return api.InstanceID(id) }

func (r instanceRecord) id() api.InstanceID { return r.ID.toAPI() }

// blobs returns the uploads that the record owns.
func (r instanceRecord) blobs() []blob.Ref {
	refs := []blob.Ref{r.Spec.Document, r.Spec.Sources}
	if r.Plan != nil {
		refs = append(refs, r.Plan.Blob)
	}
	return slices.DeleteFunc(refs, func(ref blob.Ref) bool { return ref.ID == "" })
}

// busy reports whether a run other than a drift check is active.
// A drift check goes on in the background: it changes no phase, and a plan can be approved meanwhile.
func (r instanceRecord) busy() bool { return r.Active != nil && r.Active.Kind != api.RunDrift }

// readyToDrop reports whether the instance is being deleted, and has neither a destroy nor a run to wait for.
func (r instanceRecord) readyToDrop() bool {
	return r.Deleting != nil && r.Deleting.OnlyDrop && r.Active == nil
}

// spec is what the controller needs of a submission.
type spec struct {
	// Generation counts the submissions that changed something.
	Generation uint64 `json:"generation"`
	// Digest is the specDigest, which covers all that the submission says about what is applied.
	Digest string `json:"digest"`
	// Document holds the whole submissionDocument.
	Document blob.Ref `json:"document"`
	// Sources holds the modules that have no repository.
	Sources  blob.Ref     `json:"sources,omitzero"`
	PlanOnly bool         `json:"plan_only,omitempty"`
	Policy   chain.Policy `json:"policy"`
	Modules  []specModule `json:"modules"`
	// Inputs names the stored secrets that the modules are given.
	Inputs []string `json:"inputs,omitempty"`
	// Generated names the secrets that the chain generates.
	Generated []string `json:"generated,omitempty"`
	// Readable names the other secrets that runs may read: Inputs, those of repositories, and those of earlier applies.
	Readable []string  `json:"readable,omitempty"`
	ByAdmin  bool      `json:"by_admin,omitempty"`
	By       string    `json:"by"`
	Time     time.Time `json:"time"`
	// Owner is the auth.Caller.Owner of the credential By. The first release did not store it.
	Owner string `json:"owner,omitempty"`
	// States names those that the modules have taken over, in this spec or in earlier applies. The submitter could write them.
	States []string `json:"states,omitempty"`
}

// specModule says where a module's code is.
type specModule struct {
	Name string `json:"name"`
	chain.Origin
	Ref         string `json:"ref,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	HostKey     string `json:"host_key,omitempty"`
	// State is empty unless the file names one.
	State api.StateName `json:"state,omitempty"`
	// WithFile is set if the module is at following.Commit.
	WithFile bool `json:"with_file,omitempty"`
}

// submissionDocument is the stored form of api.Submission. Workers download these bytes as they are.
type submissionDocument struct {
	File      string            `json:"file"`
	Text      string            `json:"text"`
	Guessed   bool              `json:"guessed,omitempty"`
	Vars      map[string]string `json:"vars,omitempty"`
	Sources   string            `json:"sources,omitempty"`
	PlanOnly  bool              `json:"planOnly,omitempty"`
	Prune     bool              `json:"prune,omitempty"`
	NewLayout bool              `json:"newLayout,omitempty"`
	VarFiles  []varFile         `json:"varFiles,omitempty"`
	Notes     *submissionNotes  `json:"notes,omitempty"`
	Git       *gitFile          `json:"git,omitempty"`
}

// varFile is the stored form of api.VarFile.
type varFile struct {
	Name   string                     `json:"name"`
	Values map[string]json.RawMessage `json:"values"`
}

// submissionNotes is the stored form of api.SubmissionNotes.
type submissionNotes struct {
	Sensitive []string          `json:"sensitive,omitempty"`
	Modules   map[string]string `json:"modules,omitempty"`
	Upload    string            `json:"upload,omitempty"`
}

func newSubmissionDocument(sub api.Submission) submissionDocument {
	return submissionDocument{
		File: sub.File, Text: sub.Text, Guessed: sub.Guessed, Vars: sub.Vars, Sources: sub.Sources,
		PlanOnly: sub.PlanOnly, Prune: sub.Prune, NewLayout: sub.NewLayout, Notes: (*submissionNotes)(sub.Notes),
		VarFiles: convertAll(sub.VarFiles, func(file api.VarFile) varFile { return varFile(file) }), Git: (*gitFile)(sub.Git),
	}
}

func (d submissionDocument) toAPI() api.Submission {
	return api.Submission{
		File: d.File, Text: d.Text, Guessed: d.Guessed, Vars: d.Vars, Sources: d.Sources,
		PlanOnly: d.PlanOnly, Prune: d.Prune, NewLayout: d.NewLayout, Notes: (*api.SubmissionNotes)(d.Notes),
		VarFiles: convertAll(d.VarFiles, func(file varFile) api.VarFile { return api.VarFile(file) }), Git: (*api.GitFile)(d.Git),
	}
}

// deletion is a request to delete the instance.
type deletion struct {
	// OnlyDrop is set if nothing is to be destroyed.
	OnlyDrop bool `json:"only_drop,omitempty"`
	// Readable names the secrets that the destroy may read.
	Readable []string `json:"readable,omitempty"`
	// Failure says why the last destroy failed. It is empty while a destroy is due.
	Failure string `json:"failure,omitempty"`
	// Run and Name are the number and the name of the last destroy that failed.
	Run  uint64 `json:"run,omitempty"`
	Name string `json:"name,omitempty"`
	// Denied is set if a policy has denied that destroy.
	Denied bool `json:"denied,omitempty"`
	// Override is an administrator's reason for destroying it whatever the policies say.
	Override string `json:"override,omitempty"`
	// States is like that of a spec. Whoever deleted the instance could write them.
	States []string `json:"states,omitempty"`
}

// withFailure returns a copy with this failure. An empty one makes the destroy due again.
func (d deletion) withFailure(why string) *deletion {
	d.Failure = why
	d.Denied = false
	return &d
}

// sourceProblem says why the commit of a module is not known.
type sourceProblem struct {
	Module  string `json:"module"`
	Message string `json:"message"`
	// Unreachable is set if the repository did not answer. Otherwise it refused, or lacks what the chain names.
	Unreachable bool `json:"unreachable,omitempty"`
}

// queuedRun is a run that waits for a worker.
type queuedRun struct {
	Kind     string    `json:"kind"`
	Reason   string    `json:"reason"`
	Hash     string    `json:"hash,omitempty"`
	Approved bool      `json:"approved,omitempty"`
	Since    time.Time `json:"since"`
}

// activeRun is the run that a worker has claimed. An instance has at most one.
type activeRun struct {
	queuedRun
	Number     uint64            `json:"number"`
	Name       string            `json:"name"`
	Worker     string            `json:"worker"`
	Generation uint64            `json:"generation"`
	SpecDigest string            `json:"digest"`
	Commits    map[string]string `json:"commits,omitempty"`
	Lease      store.Lease       `json:"lease"`
	// Retried is set if the run has used up a request to retry.
	Retried bool `json:"retried,omitempty"`
	// Rev is the store's revision when the run was claimed.
	Rev int64 `json:"rev"`
	// CancelledBy is set once someone has asked the run to stop.
	CancelledBy string `json:"cancelled_by,omitempty"`
	// Once has the options of the retry that has led to this run.
	Once *onceOptions `json:"once,omitempty"`
	// Replaced is set once a spec with another digest has taken the place of the run's own.
	Replaced *replacedSpec `json:"replaced,omitempty"`
}

// replacedSpec is what still decides about the plans of a run that executes a former spec.
type replacedSpec struct {
	ManualApproval      bool     `json:"manual_approval,omitempty"`
	DestructiveApproval bool     `json:"destructive_approval,omitempty"`
	Modules             []string `json:"modules"`
}

// lastRun is how the last apply or plan ended, and which spec and commits it was for.
type lastRun struct {
	Hash       string            `json:"hash"`
	Kind       string            `json:"kind"`
	Result     string            `json:"result"`
	Message    string            `json:"message,omitempty"`
	Number     uint64            `json:"number,omitempty"`
	Name       string            `json:"name,omitempty"`
	Generation uint64            `json:"generation"`
	SpecDigest string            `json:"digest"`
	Commits    map[string]string `json:"commits,omitempty"`
	// LeftDeniedPlan is set if the run has left a plan to override.
	LeftDeniedPlan bool `json:"left_denied_plan,omitempty"`
	// Partial is set if its options have kept it from applying all of the spec.
	Partial bool `json:"partial,omitempty"`
}

// storedPlan is the plans that one run left for its modules. They are approved together.
type storedPlan struct {
	// Digest is the planDigest, by which a person approves the plan.
	Digest string `json:"digest"`
	// Summary is equal for plans that read the same.
	Summary string   `json:"summary"`
	Message string   `json:"message"`
	Blob    blob.Ref `json:"blob"`
	// Number and Name are those of the run that made the plan.
	Number uint64 `json:"number"`
	Name   string `json:"name"`
	// Hash and SpecDigest say what the plan was made for.
	Hash       string `json:"hash"`
	SpecDigest string `json:"spec_digest"`
	OfDrift    bool   `json:"of_drift,omitempty"`
	// Began and Ended are the store's revisions at the start and the end of the run. The plan is void once one of
	// the instance's own states is newer than Ended, or a state that the chain reads is newer than Began.
	Began      int64  `json:"began"`
	Ended      int64  `json:"ended"`
	ApprovedBy string `json:"approved_by,omitempty"`
	// AndFollowing is set if the approval also covers the plans that could not be shown, as far as they destroy nothing.
	AndFollowing bool `json:"and_following,omitempty"`
	// Denied is set if a policy denies it. Only an override approves it then.
	Denied bool `json:"denied,omitempty"`
	// Once has the options that it was made with.
	Once *onceOptions `json:"once,omitempty"`
}

// approved is false for a nil plan.
func (p *storedPlan) approved() bool { return p != nil && p.ApprovedBy != "" }

// The values of drift.Finding, which are also the reasons of the condition Drifted.
const (
	driftNone   = "NoDrift"
	driftFound  = "DriftFound"
	driftFailed = "CheckFailed"
)

// drift is what the last drift check found.
type drift struct {
	Finding string `json:"finding,omitempty"`
	Message string `json:"message,omitempty"`
	// Checked is when a check or an apply last ended.
	Checked time.Time `json:"checked,omitzero"`
}

// suspected is also true after a check that failed, since that cannot rule out drift.
func (d drift) suspected() bool { return d.Finding == driftFound || d.Finding == driftFailed }

// deferral counts the runs in a row that could not begin or are repeated, and says when the next may be queued.
type deferral struct {
	Count   int       `json:"count"`
	Until   time.Time `json:"until"`
	Message string    `json:"message"`
	// Failures is how many of them have failed, and so count against the key retries.
	Failures int `json:"failures,omitempty"`
}

// condition is the stored form of api.Condition.
type condition struct {
	Type               string    `json:"type"`
	Status             string    `json:"status"`
	Reason             string    `json:"reason"`
	Message            string    `json:"message"`
	LastTransitionTime time.Time `json:"lastTransitionTime"`
}

// outputsRecord is the stored form of api.Outputs: values by module and name.
type outputsRecord map[string]map[string]json.RawMessage

// workerRecord is a worker that has announced itself.
type workerRecord struct {
	workerInfo
	Lease store.Lease `json:"lease"`
}

// workerInfo is the stored form of api.Worker.
type workerInfo struct {
	Name      string    `json:"name"`
	Pool      string    `json:"pool"`
	Actor     string    `json:"actor"`
	Since     time.Time `json:"since"`
	AdminOnly bool      `json:"adminOnly"`
	// Staged is set unless it is of the first release.
	Staged bool `json:"staged,omitempty"`
}

func (w workerInfo) toAPI() api.Worker {
	return api.Worker{Name: w.Name, Pool: w.Pool, Actor: w.Actor, Since: w.Since, AdminOnly: w.AdminOnly}
}

// droppedRecord says when an instance was removed. Its runs and their logs expire counting from then.
type droppedRecord struct {
	ID   storedID  `json:"id"`
	Time time.Time `json:"time"`
}
