package controller

import (
	"context"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/store"
)

// The JSON of the types in this file is the stored format. TestStoredFormat pins it.

// followedRecord is a request to follow a chain's file in git.
type followedRecord struct {
	Chain string `json:"chain"`
	// Request tells this request from the one before it.
	Request string `json:"request"`
	// Submission is what each commit is submitted with. It has no text.
	Submission submissionDocument `json:"submission"`
	// Name and Server are those of api.FollowRequest.
	Name   string `json:"name,omitempty"`
	Server string `json:"server,omitempty"`
	// By is who has asked for it, and Grants what they could do then.
	By     person   `json:"by"`
	Grants []string `json:"grants"`
	// Approved is a commit that may weaken a safeguard.
	Approved string `json:"approved,omitempty"`
	// Requested is set if Approved is the commit of the request itself, at which the caller's rights over every instance were checked.
	Requested bool `json:"requested,omitempty"`
}

// gitFile is the stored form of api.GitFile.
type gitFile struct {
	Repo        string `json:"repo"`
	Ref         string `json:"ref"`
	File        string `json:"file"`
	Credentials string `json:"credentials,omitempty"`
	HostKey     string `json:"hostKey,omitempty"`
}

// following is how one instance stands with its followed file. See api.Following.
type following struct {
	Git gitFile `json:"git"`
	// Request is that of the followedRecord with which Newest was looked at.
	Request string `json:"request"`
	Commit  string `json:"commit"`
	Newest  string `json:"newest"`
	Problem string `json:"problem,omitempty"`
	// Held is set if Newest weakens a safeguard of any of the file's instances. Weakens is how it does so for this one.
	Held    bool   `json:"held,omitempty"`
	Weakens string `json:"weakens,omitempty"`
	// NeedsAdmin is set if approving that takes an administrator.
	NeedsAdmin bool `json:"needs_admin,omitempty"`
	Left       bool `json:"left,omitempty"`
	// Unfollowed is set with Left, if that is because nobody follows the file any longer.
	Unfollowed   bool   `json:"unfollowed,omitempty"`
	ForgeProblem string `json:"forge_problem,omitempty"`
	// Paths are the files and folders of the repository that the modules used in their last run. It is nil until one has run.
	Paths []string `json:"paths,omitempty"`
}

// speculation is what a runRecord has only for a speculative run.
type speculation struct {
	// Commit is the one that it plans, of the followed file or of the repository that was asked for.
	Commit string `json:"commit,omitempty"`
	// Generated names the secrets that the file at that commit would generate.
	Generated []string     `json:"generated,omitempty"`
	Pull      *pullRequest `json:"pull,omitempty"`
	// Landed is the first commit of the followed branch that is known to have the merge of the pull request.
	Landed      string `json:"landed,omitempty"`
	CancelledBy string `json:"cancelled_by,omitempty"`
}

// pullRequest is the stored form of api.PullRequest.
type pullRequest struct {
	Number int64  `json:"number"`
	URL    string `json:"url"`
}

// queuedSpeculation is a speculative run that waits for a worker.
type queuedSpeculation struct {
	ID     storedID `json:"id"`
	Number uint64   `json:"number"`
	// ByAdmin is set if an administrator has chosen its code. Otherwise no worker inside a member takes it.
	ByAdmin bool `json:"by_admin,omitempty"`
}

func (f followedRecord) git() gitFile { return *f.Submission.Git }

// submitter stands for whoever has asked to follow the file.
func (f followedRecord) submitter() (auth.Caller, error) {
	return auth.AsOf(audit.Actor{Name: f.By.Name}, f.By.Owner, f.Grants)
}

// isFollowed reports whether commits still change the instance.
func (r instanceRecord) isFollowed() bool { return r.Following != nil && !r.Following.Left }

func (f *following) toAPI() *api.Following {
	if f == nil || f.Unfollowed {
		return nil
	}
	return &api.Following{
		GitFile: api.GitFile(f.Git), Commit: f.Commit, Newest: f.Newest, Problem: f.Problem, AwaitsApproval: f.Held,
		Left: f.Left, ForgeProblem: f.ForgeProblem,
	}
}

// followedByChain returns each chain's records that commits still change, by their instance's name.
func followedByChain(records map[string]storedInstance) map[string][]storedInstance {
	byChain := map[string][]storedInstance{}
	for _, stored := range records {
		if stored.Value.isFollowed() {
			byChain[stored.Value.ID.Chain] = append(byChain[stored.Value.ID.Chain], stored)
		}
	}
	for _, followed := range byChain {
		slices.SortFunc(followed, func(a, b storedInstance) int { return strings.Compare(a.Value.ID.Instance, b.Value.ID.Instance) })
	}
	return byChain
}

// followedOf is followedByChain for one chain, and reads no other.
func (s *Service) followedOf(ctx context.Context, chain string) ([]storedInstance, error) {
	own, err := store.NewCache[instanceRecord](s.Store, submittedPrefix+chain+"/").Current(ctx)
	return followedByChain(own)[chain], err
}
