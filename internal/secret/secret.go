// Package secret keeps write-once secrets: each is generated or given once, and only a rotation changes it.
// Every read of a value is in the audit log. Begin with Service.Ensure.
package secret

import (
	"context"
	"crypto/subtle"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// KeyPrefix begins the key of every secret: secret/<name> holds a record.
const KeyPrefix = "secret/"

// keptValues counts the current value and those before it. All of them must fit in one etcd request.
const keptValues = 3

type record struct {
	// Values are newest first.
	Values []value `json:"values"`
	// Request is the idempotency key of the last rotation.
	Request string `json:"request,omitempty"`
}

func (r record) current() value { return r.Values[0] }

type value struct {
	Version uint64    `json:"version"`
	Text    []byte    `json:"text"`
	Recipe  *recipe   `json:"recipe,omitempty"` // nil for a value that was given
	Time    time.Time `json:"time"`
	Actor   string    `json:"actor"`
}

func (v value) view(name string) api.Secret {
	return api.Secret{Name: name, Version: v.Version, Generated: v.Recipe != nil, Updated: v.Time, UpdatedBy: v.Actor}
}

func (v value) reveal(name string) api.SecretValue {
	text, bytes := SplitContent(string(v.Text))
	return api.SecretValue{Secret: v.view(name), Value: text, Bytes: bytes}
}

func (v value) is(text string) bool { return subtle.ConstantTimeCompare(v.Text, []byte(text)) == 1 }

// Service is all secrets. Its methods expect names that have been checked already.
type Service struct {
	kv       *store.Store
	audit    *audit.Log
	now      func() time.Time
	versions *store.Cache[versionsOnly]

	fingerprints *store.Cache[fingerprintsOnly]
}

// New returns the secrets in kv.
func New(kv *store.Store, log *audit.Log, now func() time.Time) *Service {
	return &Service{
		kv: kv, audit: log, now: now,
		versions: store.NewCache[versionsOnly](kv, KeyPrefix), fingerprints: store.NewCache[fingerprintsOnly](kv, KeyPrefix),
	}
}

// load checks the caller's right, and reads the secret's record if there is one.
func (s *Service) load(ctx context.Context, caller auth.Caller, right acl.Right, name string) (store.Record[record], error) {
	if err := caller.Require(right, acl.SecretPrefix+name); err != nil {
		return store.Record[record]{}, err
	}
	return store.Get[record](ctx, s.kv, KeyPrefix+name)
}

func absent(name string) error {
	return problem.New(problem.NotFound, "there is no secret named %s", name).
		Hint("`tfstate secret set %s` stores one from standard input, and `tfstate secret list` shows the names", problem.Arg(name))
}

// loadExisting is load for a secret that must exist.
func (s *Service) loadExisting(ctx context.Context, caller auth.Caller, right acl.Right, name string) (store.Record[record], error) {
	rec, err := s.load(ctx, caller, right, name)
	if err != nil {
		return rec, err
	}
	if !rec.Exists() {
		return rec, absent(name)
	}
	return rec, nil
}

// auditAndReveal records that the caller has seen a value.
func (s *Service) auditAndReveal(caller auth.Caller, name string, val value) api.SecretValue {
	s.audit.NoteRead(caller.Actor, audit.Event{Action: "secret.read", Target: name, Version: val.Version})
	return val.reveal(name)
}

// Get returns the given version of a secret, or the current one for 0.
func (s *Service) Get(ctx context.Context, caller auth.Caller, name string, version uint64) (api.SecretValue, error) {
	rec, err := s.loadExisting(ctx, caller, acl.Read, name)
	if err != nil {
		return api.SecretValue{}, err
	}
	i := slices.IndexFunc(rec.Value.Values, func(v value) bool { return version == 0 || v.Version == version })
	if i < 0 {
		return api.SecretValue{}, problem.New(problem.NotFound, "secret %s has no version %d", name, version).
			Hint("it is at version %d, and the last %d are kept", rec.Value.current().Version, keptValues)
	}
	return s.auditAndReveal(caller, name, rec.Value.Values[i]), nil
}

func given(text string) value { return value{Text: []byte(text)} }

func generated(from recipe) value { return value{Text: []byte(from.generate()), Recipe: &from} }

// put makes val the current value. It returns store.ErrChanged if the secret has changed since rec was read.
func (s *Service) put(
	ctx context.Context, caller auth.Caller, name, action string, rec store.Record[record], val value,
) (api.SecretValue, error) {
	val.Time = s.now().UTC()
	val.Actor = caller.Name
	val.Version = 1
	if rec.Exists() {
		val.Version = rec.Value.current().Version + 1
	}
	next := rec.Value
	kept := next.Values[:min(len(next.Values), keptValues-1)]
	next.Values = append([]value{val}, kept...)

	change := s.kv.Change()
	change.IfUnchanged(KeyPrefix+name, rec.Rev)
	change.Put(KeyPrefix+name, next)
	event := audit.Event{Action: action, Target: name, Version: val.Version}
	if err := store.Committed(s.audit.Commit(space.NewWork(ctx), change, caller.Actor, event)); err != nil {
		return api.SecretValue{}, err
	}
	out := val.reveal(name)
	out.Changed = true
	return out, nil
}

// Ensure returns a secret, after generating it if there is none. Only generating needs the write right.
// A run does not need that right for the secrets of its own instance.
func (s *Service) Ensure(ctx context.Context, caller auth.Caller, name string, from api.Recipe) (api.SecretValue, error) {
	if err := CheckRecipe(from); err != nil {
		return api.SecretValue{}, err
	}
	return s.ensure(ctx, caller, name, func() (value, error) { return generated(recipe(from)), nil })
}

// EnsureCopy is Ensure with the current value of another secret in place of a new one.
func (s *Service) EnsureCopy(ctx context.Context, caller auth.Caller, name, original string) (api.SecretValue, error) {
	return s.ensure(ctx, caller, name, func() (value, error) {
		rec, err := s.loadExisting(ctx, caller, acl.Read, original)
		if err != nil {
			return value{}, err
		}
		s.auditAndReveal(caller, original, rec.Value.current())
		return rec.Value.current(), nil
	})
}

func (s *Service) ensure(ctx context.Context, caller auth.Caller, name string, first func() (value, error)) (api.SecretValue, error) {
	return store.Update(s.kv, "secret "+name, func() (api.SecretValue, error) {
		rec, err := s.load(ctx, caller, acl.Read, name)
		if err != nil {
			return api.SecretValue{}, err
		}
		if rec.Exists() {
			return s.auditAndReveal(caller, name, rec.Value.current()), nil
		}
		if !caller.Generates(name) {
			if err := caller.Require(acl.Write, acl.SecretPrefix+name); err != nil {
				return api.SecretValue{}, err
			}
		}
		val, err := first()
		if err != nil {
			return api.SecretValue{}, err
		}
		return s.put(ctx, caller, name, "secret.create", rec, val)
	})
}

// Set stores a given value. It refuses to replace a different one.
func (s *Service) Set(ctx context.Context, caller auth.Caller, name, text string) (api.SecretValue, error) {
	if err := checkSize(text); err != nil {
		return api.SecretValue{}, err
	}
	return store.Update(s.kv, "secret "+name, func() (api.SecretValue, error) {
		rec, err := s.load(ctx, caller, acl.Write, name)
		if err != nil {
			return api.SecretValue{}, err
		}
		if !rec.Exists() {
			return s.put(ctx, caller, name, "secret.create", rec, given(text))
		}
		if !rec.Value.current().is(text) {
			return api.SecretValue{}, problem.New(problem.Conflict, "secret %s already has a different value", name).
				Hint("to replace it, run `tfstate secret rotate %s --stdin`", problem.Arg(name))
		}
		return s.auditAndReveal(caller, name, rec.Value.current()), nil
	})
}

// Rotate replaces a secret with the request's value, or else with one that is generated as
// the last was, except where the request says otherwise. It happens once for each idempotency key.
func (s *Service) Rotate(
	ctx context.Context, caller auth.Caller, name string, req api.SecretRequest, idempotencyKey string,
) (api.SecretValue, error) {
	if err := CheckRecipe(req.Recipe); err != nil {
		return api.SecretValue{}, err
	}
	if req.Content() != "" {
		if err := CheckRequest(req); err != nil {
			return api.SecretValue{}, err
		}
	}
	return store.Update(s.kv, "secret "+name, func() (api.SecretValue, error) {
		rec, err := s.loadExisting(ctx, caller, acl.Write, name)
		if err != nil {
			return api.SecretValue{}, err
		}
		current := rec.Value.current()
		repeated := idempotencyKey != "" && idempotencyKey == rec.Value.Request
		if repeated || current.is(req.Content()) {
			return s.auditAndReveal(caller, name, current), nil
		}
		rec.Value.Request = idempotencyKey
		return s.put(ctx, caller, name, "secret.rotate", rec, replacement(current, req))
	})
}

// replacement returns the value that a rotation puts in the place of current.
func replacement(current value, req api.SecretRequest) value {
	if req.Content() != "" {
		return given(req.Content())
	}
	from := recipe(req.Recipe)
	if current.Recipe != nil {
		from = from.withDefaults(*current.Recipe)
	}
	return generated(from)
}

// Remove deletes a secret for good.
func (s *Service) Remove(ctx context.Context, caller auth.Caller, name string) (api.Done, error) {
	return store.Update(s.kv, "secret "+name, func() (api.Done, error) {
		rec, err := s.load(ctx, caller, acl.Write, name)
		if err != nil {
			return api.Done{}, err
		}
		if !rec.Exists() {
			return api.Done{}, nil
		}
		change := s.kv.Change()
		change.IfUnchanged(KeyPrefix+name, rec.Rev)
		change.Delete(KeyPrefix + name)
		err = store.Committed(s.audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "secret.remove", Target: name}))
		return api.Done{Changed: err == nil}, err
	})
}

// List describes, by name, the secrets that the caller may read.
func (s *Service) List(ctx context.Context, caller auth.Caller, prefix, after string, limit int) (api.Page[api.Secret], error) {
	page := api.Page[api.Secret]{Items: []api.Secret{}}
	keys := store.Range{Prefix: KeyPrefix + prefix, After: KeyPrefix + after, PageSize: 64}
	err := store.Each(ctx, s.kv, keys, func(key string, rec store.Record[record]) bool {
		name := key[len(KeyPrefix):]
		if !caller.Can(acl.Read, acl.SecretPrefix+name) {
			return true
		}
		return page.Add(rec.Value.current().view(name), name, limit)
	})
	return page, err
}
