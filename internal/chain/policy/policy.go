// Package policy keeps the policies that plans are checked against, and has package opa evaluate them.
//
// This file stores them. evaluate.go checks a plan, and messages.go keeps sensitive values out of what is said of it.
package policy

import (
	"context"
	"io/fs"
	"reflect"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/chain/policy/opa"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// The key of a policy:
//
//	policy/<name>   record
const prefix = "policy/"

const (
	maxPolicies = 100
	maxPatterns = 64
	// MaxFiles limits the files of one policy.
	MaxFiles = 200
	maxPath  = 256
)

// record is a stored policy.
type record struct {
	Name      string    `json:"name"`
	Match     []string  `json:"match"`
	Files     []file    `json:"files"`
	Rules     []string  `json:"rules"`
	Updated   time.Time `json:"updated"`
	UpdatedBy string    `json:"updated_by"`
}

// file is the stored form of api.PolicyFile. Its text is bytes, since JSON could make a string six times as long.
type file struct {
	Path string `json:"path"`
	Text []byte `json:"text"`
}

func (r record) toAPI() api.Policy {
	return api.Policy{Name: r.Name, Match: r.Match, Rules: r.Rules, Updated: r.Updated, UpdatedBy: r.UpdatedBy}
}

// Config is what a Service depends on.
type Config struct {
	Store *store.Store
	Audit *audit.Log
	// RaiseFormat adds to a change what keeps older releases from opening the store. It fails while any of them is running.
	RaiseFormat func(context.Context, *store.Change) error
	Limits      opa.Limits
	Now         func() time.Time
}

// Service has the operations on policies.
type Service struct {
	Config
	Counts Counts
	// slots bounds the processes that evaluate policies, and the plans that are in memory for them.
	slots *fair.Queue
}

// New returns the service for the policies in cfg.Store.
func New(cfg Config) *Service {
	slots := fair.Config{What: "checks of policies", Hint: "try again", Slots: 2, SlowAfter: 5 * time.Second}
	return &Service{Config: cfg, slots: fair.New(slots)}
}

func (s *Service) all(ctx context.Context) ([]record, error) {
	var records []record
	err := store.Each(ctx, s.Store, store.Range{Prefix: prefix}, func(_ string, stored store.Record[record]) bool {
		records = append(records, stored.Value)
		return true
	})
	return records, err
}

// List returns all policies, by name.
func (s *Service) List(ctx context.Context, caller auth.Caller) (api.Page[api.Policy], error) {
	page := api.Page[api.Policy]{Items: []api.Policy{}}
	if err := caller.RequireAdmin(); err != nil {
		return page, err
	}
	records, err := s.all(ctx)
	for _, stored := range records {
		page.Items = append(page.Items, stored.toAPI())
	}
	return page, err
}

// Put stores a policy, or replaces the one of that name.
func (s *Service) Put(ctx context.Context, caller auth.Caller, name string, req api.PolicyRequest) (api.Policy, error) {
	if err := caller.RequireAdmin(); err != nil {
		return api.Policy{}, err
	}
	next, err := s.newRecord(ctx, caller, name, req)
	if err != nil {
		return api.Policy{}, err
	}
	return store.Update(s.Store, "policy "+name, func() (api.Policy, error) {
		old, err := store.Get[record](ctx, s.Store, prefix+name)
		if err != nil {
			return api.Policy{}, err
		}
		if reflect.DeepEqual(old.Value.Match, next.Match) && reflect.DeepEqual(old.Value.Files, next.Files) {
			return old.Value.toAPI(), nil
		}
		if !old.Exists() {
			if err := s.checkRoom(ctx); err != nil {
				return api.Policy{}, err
			}
		}
		change := s.Store.Change()
		if err := s.RaiseFormat(ctx, change); err != nil {
			return api.Policy{}, err
		}
		change.IfUnchanged(prefix+name, old.Rev)
		change.Put(prefix+name, next)
		event := audit.Event{Action: "policy.put", Target: name, Detail: "for " + strings.Join(next.Match, " ")}
		stored := next.toAPI()
		stored.Changed = true
		return stored, store.Committed(s.Audit.Commit(ctx, change, caller.Actor, event))
	})
}

func (s *Service) checkRoom(ctx context.Context) error {
	records, err := s.all(ctx)
	if len(records) >= maxPolicies {
		return problem.New(problem.TooLarge, "there may be at most %d policies", maxPolicies).Hint("one policy can have many files and rules")
	}
	return err
}

// newRecord checks and compiles a request.
func (s *Service) newRecord(ctx context.Context, caller auth.Caller, name string, req api.PolicyRequest) (record, error) {
	match, err := parsePatterns(req.Match)
	if err != nil {
		return record{}, err
	}
	if err := CheckFiles(req.Files); err != nil {
		return record{}, err
	}
	held, release, err := s.slots.Acquire(ctx, fair.Request{Owner: caller.SlotOwner(), MaxWait: s.Store.Hold()})
	if err != nil {
		return record{}, err
	}
	defer release()
	rules, err := opa.Compile(held, s.Limits, req.Files)
	next := record{Name: name, Match: match, Rules: rules, Updated: s.Now().UTC(), UpdatedBy: caller.Name}
	for _, f := range req.Files {
		next.Files = append(next.Files, file{Path: f.Path, Text: []byte(f.Text)})
	}
	return next, err
}

func parsePatterns(texts []string) ([]string, error) {
	if len(texts) == 0 {
		return []string{"*"}, nil
	}
	if len(texts) > maxPatterns {
		return nil, problem.New(problem.TooLarge, "a policy may have at most %d patterns", maxPatterns)
	}
	var patterns []string
	for _, text := range texts {
		grant, err := acl.ParseGrant("read:" + text)
		isOfWorkspaces := strings.HasPrefix(grant.Pattern, api.WorkspacesChain+"/")
		if err != nil || !acl.MayMatchModules(grant.Pattern) && !isOfWorkspaces {
			return nil, problem.New(problem.Invalid, "the pattern %.80q matches no module's state, so the policy would check nothing", text).
				Hint("a module's state is chains/CHAIN/INSTANCE/MODULE, so write one such as 'chains/*/prod/*'; for remote runs, write 'workspaces/ORG/*'")
		}
		patterns = append(patterns, grant.Pattern)
	}
	return patterns, nil
}

// CheckFiles fails if a policy's files are past their limits, or if one has a path that leads out of their folder.
func CheckFiles(files []api.PolicyFile) error {
	size := 0
	seen := map[string]bool{}
	for _, f := range files {
		if !fs.ValidPath(f.Path) || len(f.Path) > maxPath || seen[f.Path] {
			return problem.New(problem.Invalid, "%.80q cannot be the path of a policy's file", f.Path).
				Hint("each has a relative path of its own, of up to %d bytes", maxPath)
		}
		seen[f.Path] = true
		size += len(f.Text)
	}
	if len(files) > MaxFiles || size > api.MaxPolicy {
		return problem.New(problem.TooLarge, "a policy may have at most %d files, and %d KiB in all", MaxFiles, api.MaxPolicy>>10).
			Hint("split it into several policies")
	}
	return nil
}

// Remove deletes a policy.
func (s *Service) Remove(ctx context.Context, caller auth.Caller, name string) (api.Done, error) {
	if err := caller.RequireAdmin(); err != nil {
		return api.Done{}, err
	}
	change := s.Store.Change()
	change.IfExists(prefix + name)
	change.Delete(prefix + name)
	removed, err := s.Audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "policy.delete", Target: name})
	return api.Done{Changed: removed}, err
}

// Measure is a space.Measure. A policy counts against whoever stored it.
func (s *Service) Measure(ctx context.Context, tally *space.Tally) error {
	return space.Each(ctx, s.Store, prefix, func(_ string, stored record, size space.Size) {
		owner := space.Owner{Credential: audit.CredentialOf(stored.UpdatedBy), Since: stored.Updated, Kind: space.Policies, Name: stored.Name}
		tally.Add(owner, size)
	})
}
