// Package pulls plans the pull requests of followed chains, and tells the forge what has come of them.
//
// It compares and never remembers a duty: watch.go lists the open pull requests, and sync.go makes their records agree.
// report.go then makes the comment and the commit status agree with each record, in the words of comment.go.
// So a new leader carries on from the store and the forge alone. The runs themselves are package controller's.
package pulls

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"tfstate/internal/api"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
	"tfstate/internal/secret"
	"tfstate/internal/store"
)

// keyPrefix begins the keys of this package: pull/<chain>/<number> holds a record.
const keyPrefix = "pull/"

// ofBranch is the number of the record for the followed branch itself. It has only Head and the posted status.
const ofBranch = 0

// record is what is known of one pull request, for one chain. Its JSON is the stored format, which TestStoredFormat pins.
type record struct {
	Chain  string `json:"chain"`
	Number int64  `json:"number"`
	// Repo is the address of the repository on its forge. A chain may come to follow another, which has the same numbers.
	Repo string `json:"repo,omitempty"`
	URL  string `json:"url,omitempty"`
	Head string `json:"head"`
	// OfMerge is set if the plans are of the result of merging Head.
	OfMerge bool `json:"of_merge,omitempty"`
	Fork    bool `json:"fork,omitempty"`
	// Unasked is set for a fork whose Head nobody has asked to plan.
	Unasked bool `json:"unasked,omitempty"`
	// Problem says why nothing could be planned.
	Problem   string     `json:"problem,omitempty"`
	Instances []instance `json:"instances,omitempty"`
	// Again is set if a run has changed nothing and should be made again.
	Again bool `json:"again,omitempty"`

	Merged   bool   `json:"merged,omitempty"`
	MergedAs string `json:"merged_as,omitempty"`
	// Landed is the first commit that the controller has seen with the merge in it.
	Landed string `json:"landed,omitempty"`
	// NotLanded is the last commit that has been found not to be that one.
	NotLanded string `json:"not_landed,omitempty"`

	// PostedComment and PostedStatus are digests of what the forge was last told.
	PostedComment string `json:"posted_comment,omitempty"`
	PostedStatus  string `json:"posted_status,omitempty"`
	// Settled is set once there is nothing more to tell, until the pull request changes.
	Settled bool `json:"settled,omitempty"`
}

// instance is one that the pull request touches. The first four fields are those of api.InstanceProposal.
type instance struct {
	Name    string `json:"name"`
	Run     string `json:"run,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	Note    string `json:"note,omitempty"`
	// After is how its real run stands after the merge.
	After outcome `json:"after,omitzero"`
}

// outcome is how an instance stands at a commit of the followed branch.
type outcome struct {
	State  forge.State `json:"state"`
	Text   string      `json:"text"`
	Commit string      `json:"commit"`
	// Run is the one to link to. ToApprove is set if that has left a plan.
	Run       string `json:"run,omitempty"`
	ToApprove bool   `json:"to_approve,omitempty"`
}

func (r record) key() string { return fmt.Sprintf("%s%s/%d", keyPrefix, r.Chain, r.Number) }

func (r record) id(of instance) api.InstanceID {
	return api.InstanceID{Chain: r.Chain, Instance: of.Name}
}

// Transient reports whether key is this package's. A restored store does without those, and plans the open pull requests again.
func Transient(key string) bool { return strings.HasPrefix(key, keyPrefix) }

// Config is what a Service depends on.
type Config struct {
	Store   *store.Store
	Chains  *controller.Service
	Secrets *secret.Service
	Log     *slog.Logger
}

// Service looks after pull requests.
type Service struct {
	Config
	// wake has an element if a pass is due at once.
	wake chan struct{}

	mu sync.Mutex
	// watches is empty unless this member leads.
	watches map[login]*watch
	// records is by the chain's name, so that the work on one chain does not grow with the others.
	records map[string]*store.Cache[record]
}

// New returns a service that does nothing by itself until Run is called.
func New(cfg Config) *Service {
	return &Service{Config: cfg, records: map[string]*store.Cache[record]{}, wake: make(chan struct{}, 1), watches: map[login]*watch{}}
}

// save stores next in the place of old. It fails if that has changed meanwhile.
func (s *Service) save(ctx context.Context, old store.Record[record], next record) error {
	change := s.Store.Change()
	change.IfUnchanged(next.key(), old.Rev)
	change.Put(next.key(), next)
	return store.Committed(change.Commit(ctx))
}

func (s *Service) remove(ctx context.Context, old store.Record[record]) error {
	change := s.Store.Change()
	change.DeleteIfUnchanged(old.Value.key(), old.Rev)
	_, err := change.Commit(ctx)
	return err
}

// recordsOf returns a chain's records by their numbers. It removes those of a repository that the chain no longer follows.
func (s *Service) recordsOf(ctx context.Context, chain controller.WithForge) (map[int64]store.Record[record], error) {
	all, err := s.cacheOf(chain.Name).Local(ctx)
	if err != nil {
		return nil, err
	}
	byNumber := make(map[int64]store.Record[record], len(all))
	for _, stored := range all {
		if stored.Value.Repo == repoOf(chain) {
			byNumber[stored.Value.Number] = stored
			continue
		}
		if err := s.cancelRuns(ctx, stored.Value, record{}, "a change of repository"); err != nil {
			return nil, err
		}
		if err := s.remove(ctx, stored); err != nil {
			return nil, err
		}
	}
	return byNumber, nil
}

// repoOf ignores letter case, as forges do.
func repoOf(chain controller.WithForge) string {
	return strings.ToLower(chain.Repo.URL + "/" + chain.Repo.Path)
}

func (s *Service) cacheOf(chain string) *store.Cache[record] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records[chain] == nil {
		s.records[chain] = store.NewCache[record](s.Store, keyPrefix+chain+"/")
	}
	return s.records[chain]
}

// keepCachesOf frees the records of all other chains.
func (s *Service) keepCachesOf(chains []controller.WithForge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := map[string]*store.Cache[record]{}
	for _, chain := range chains {
		kept[chain.Name] = s.records[chain.Name]
	}
	s.records = kept
}

func (s *Service) connect(ctx context.Context, to login) (*forge.Client, error) {
	token, err := s.Secrets.ForServer(ctx, to.token)
	if err != nil {
		return nil, err
	}
	return forge.New(to.repo, token)
}
