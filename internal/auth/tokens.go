package auth

import (
	"context"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// MaxGrants limits the grants of one token.
	MaxGrants = 256
	// MaxTTL limits the lifetime of a token that expires.
	MaxTTL = 100 * 365 * 24 * time.Hour
)

var tokenNamePattern = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,127}$`)

// Tokens are the tokens in the store, which hold on every member.
type Tokens struct {
	kv    *store.Store
	audit *audit.Log
	now   func() time.Time
}

// NewTokens returns the tokens in kv.
func NewTokens(kv *store.Store, log *audit.Log, now func() time.Time) *Tokens {
	return &Tokens{kv: kv, audit: log, now: now}
}

// Authenticate returns the caller that a token stands for. It asks a quorum, so a revocation holds everywhere at once.
func (t *Tokens) Authenticate(ctx context.Context, value string) (Caller, error) {
	return t.authenticate(ctx, value)
}

// AuthenticateLocally is Authenticate by this member's copy of the store, which may be out of date.
// It is for monitoring, which must go on without quorum, and never for access to states.
func (t *Tokens) AuthenticateLocally(ctx context.Context, value string) (Caller, error) {
	return t.authenticate(ctx, value, clientv3.WithSerializable())
}

func (t *Tokens) authenticate(ctx context.Context, value string, opts ...clientv3.OpOption) (Caller, error) {
	if !IsToken(value) {
		return Caller{}, problem.New(problem.Unauthenticated, "the credentials are not a tfstate token").
			Hint("a token is tfs_ and 52 more characters; `tfstate token create` makes one")
	}
	stored, err := store.Get[tokenRecord](ctx, t.kv, byHashPrefix+hashOf(value), opts...)
	if err != nil {
		return Caller{}, err
	}
	if !stored.Exists() {
		return Caller{}, problem.New(problem.Unauthenticated, "the token is unknown or has been revoked").
			Hint("`tfstate token create` makes a new one; an admin.token holds only on its own member")
	}
	token := stored.Value
	if token.expired(t.now()) {
		return Caller{}, problem.New(problem.Unauthenticated, "token %q expired at %s", token.Name, token.Expires.Format(time.RFC3339)).
			Hint("`tfstate token create` makes a new one")
	}
	caller := newCaller(token.Name, token.knownGrants()...)
	if token.Run != nil {
		return t.asRun(ctx, caller, token.Run, opts...)
	}
	return caller.withOwnerOf(token), nil
}

// Create makes a token. It replaces one of the same name if that has expired.
// It also replaces one that was made with the same idempotency key, since its value never reached the caller.
func (t *Tokens) Create(ctx context.Context, caller Caller, req api.TokenRequest, idempotencyKey string) (api.NewToken, error) {
	if err := caller.RequireAdmin(); err != nil {
		return api.NewToken{}, err
	}
	if err := checkTokenRequest(req); err != nil {
		return api.NewToken{}, err
	}
	grants, err := parseGrants(req.Grants)
	if err != nil {
		return api.NewToken{}, err
	}
	value := newTokenValue()
	now := t.now().UTC()
	token := tokenRecord{
		Name: req.Name, Hash: hashOf(value), Grants: formatGrants(grants), Created: now, CreatedBy: caller.Name, Owner: caller.owner,
	}
	if req.TTL > 0 {
		token.Expires = now.Add(time.Duration(req.TTL) * time.Second)
	}
	if idempotencyKey != "" {
		token.Request = hashOf(idempotencyKey)
	}
	return store.Update(t.kv, fmt.Sprintf("token %q", req.Name), func() (api.NewToken, error) {
		if err := t.tryCreate(ctx, caller, token); err != nil {
			return api.NewToken{}, err
		}
		return api.NewToken{Token: token.toAPI(now), Value: value}, nil
	})
}

func (t *Tokens) tryCreate(ctx context.Context, caller Caller, token tokenRecord) error {
	old, err := store.Get[tokenRecord](ctx, t.kv, byNamePrefix+token.Name)
	if err != nil {
		return err
	}
	change := t.kv.Change()
	change.IfUnchanged(byNamePrefix+token.Name, old.Rev)
	if old.Exists() {
		sameRequest := token.Request != "" && token.Request == old.Value.Request
		if !sameRequest && !old.Value.expired(token.Created) {
			return problem.New(problem.Conflict, "a token named %q already exists", token.Name).
				Hint("choose another name, or first run `tfstate token revoke %s`", token.Name)
		}
		change.Delete(byHashPrefix + old.Value.Hash)
	}
	change.Put(byNamePrefix+token.Name, token)
	change.Put(byHashPrefix+token.Hash, token)
	event := audit.Event{Action: "token.create", Target: token.Name, Detail: strings.Join(token.Grants, " ")}
	return store.Committed(t.audit.Commit(ctx, change, caller.Actor, event))
}

// CheckTokenName fails for a name that no token can have. It does not quote a token's value that was given by mistake.
func CheckTokenName(name string) error {
	switch {
	case IsToken(name), api.SessionID(name) != "":
		return problem.New(problem.Invalid, "that is a token's value, not its name").Hint("`tfstate token list` shows the names")
	case !tokenNamePattern().MatchString(name):
		return problem.New(problem.Invalid, "%.140q cannot be a token's name", name).
			Hint("use up to 128 letters, digits and . _ / - and begin with a letter or digit")
	}
	return nil
}

func checkTokenRequest(req api.TokenRequest) error {
	if err := CheckTokenName(req.Name); err != nil {
		return err
	}
	switch {
	case len(req.Grants) == 0:
		return problem.New(problem.Invalid, "a token needs at least one grant").Hint("add one such as --grant 'write:prod/*'")
	case len(req.Grants) > MaxGrants:
		return problem.New(problem.Invalid, "a token may have at most %d grants", MaxGrants).
			Hint("one pattern with * can cover many names")
	case req.TTL < 0 || req.TTL > int64(MaxTTL/time.Second):
		return problem.New(problem.Invalid, "a token's ttl must lie between 1 second and 100 years")
	}
	return nil
}

// List returns tokens by name, starting after the given one.
func (t *Tokens) List(ctx context.Context, caller Caller, after string, limit int) (api.Page[api.Token], error) {
	page := api.Page[api.Token]{Items: []api.Token{}}
	if err := caller.RequireAdmin(); err != nil {
		return page, err
	}
	keys := store.Range{Prefix: byNamePrefix, After: byNamePrefix + after}
	err := store.Each(ctx, t.kv, keys, func(_ string, stored store.Record[tokenRecord]) bool {
		return page.Add(stored.Value.toAPI(t.now()), stored.Value.Name, limit)
	})
	return page, err
}

// Revoke ends a token, and its sessions. Locks that it holds stay.
func (t *Tokens) Revoke(ctx context.Context, caller Caller, which api.TokenParams) (api.Token, error) {
	name := which.Name
	if err := caller.RequireAdmin(); err != nil {
		return api.Token{}, err
	}
	if err := CheckTokenName(name); err != nil {
		return api.Token{}, err
	}
	stored, err := store.Get[tokenRecord](ctx, t.kv, byNamePrefix+name)
	if err != nil {
		return api.Token{}, err
	}
	if !stored.Exists() {
		return api.Token{}, problem.New(problem.NotFound, "there is no token named %q", name).
			Hint("`tfstate token list` shows the names")
	}
	if !which.Created.IsZero() && !which.Created.Equal(stored.Value.Created) {
		return api.Token{}, problem.New(problem.Conflict, "%s has made another token named %q since, so nothing was revoked", stored.Value.CreatedBy, name)
	}
	change := t.kv.Change()
	change.IfUnchanged(byNamePrefix+name, stored.Rev)
	deleteSessionsOf(change, name)
	change.Delete(byNamePrefix + name)
	change.Delete(byHashPrefix + stored.Value.Hash)
	// A failed condition needs no second try. It means that another request has revoked or replaced this token.
	_, err = t.audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "token.revoke", Target: name})
	return stored.Value.toAPI(t.now()), err
}
