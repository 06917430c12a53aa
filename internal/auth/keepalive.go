package auth

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// A keep-alive keeps a JWT or a session valid past its expiry, for as long as the command that began with it is running.
// Its key has a lease, which that command renews. The first release called it a session, so its key and its route still do.
//
//	session/<Caller.ExpiringID>/<keep-alive's ID>   keepAliveRecord
const keepAlivePrefix = "session/"

// maxKeepAlives limits the keep-alives of one JWT or session.
const maxKeepAlives = 64

var keepAliveIDPattern = lazyregexp.New(`^[A-Za-z0-9_-]{1,64}$`)

type keepAliveRecord struct {
	Lease store.Lease `json:"lease"`
}

// Transient reports whether key has no place in a restored store. A keep-alive belongs to a command that is running.
// A session may have been ended since the backup, and must not come back.
func Transient(key string) bool {
	return strings.HasPrefix(key, keepAlivePrefix) || strings.HasPrefix(key, SessionKeyPrefix)
}

func keepAlivePrefixOf(caller Caller) string { return keepAlivePrefix + caller.ExpiringID() + "/" }

func keepAliveKey(caller Caller, id string) (string, error) {
	switch {
	case caller.ExpiringID() == "":
		return "", problem.New(problem.Invalid, "only a JWT or a session can have a keep-alive").Hint("other credentials need none")
	case !keepAliveIDPattern().MatchString(id):
		return "", problem.New(problem.Invalid, "a keep-alive's id has from 1 to 64 letters, digits, _ and -").
			Hint("add ?id= and a random one to the address")
	}
	return keepAlivePrefixOf(caller) + id, nil
}

// KeepAlive renews a keep-alive, or begins it if there is none. It reports whether it has begun one.
func (t *Tokens) KeepAlive(ctx context.Context, caller Caller, id string) (begun bool, err error) {
	key, err := keepAliveKey(caller, id)
	if err != nil {
		return false, err
	}
	stored, err := store.Get[keepAliveRecord](ctx, t.kv, key)
	if err != nil {
		return false, err
	}
	if stored.Exists() {
		renewed, err := t.kv.Renew(ctx, stored.Value.Lease)
		if err != nil {
			return false, err
		}
		if renewed {
			return false, nil
		}
	}
	return t.beginKeepAlive(ctx, caller, key)
}

func (t *Tokens) beginKeepAlive(ctx context.Context, caller Caller, key string) (begun bool, err error) {
	count, err := t.KeepAlives(ctx, caller)
	if err != nil {
		return false, err
	}
	if count >= maxKeepAlives {
		return false, problem.New(problem.Conflict, "a JWT or a session may have at most %d keep-alives", maxKeepAlives).
			Hint("run fewer commands at once, or get a JWT for each")
	}
	lease, err := t.kv.Grant(ctx, api.KeepAliveTTL)
	if err != nil {
		return false, err
	}
	change := t.kv.Change()
	change.Put(key, keepAliveRecord{Lease: lease}, clientv3.WithLease(lease))
	return change.Commit(ctx)
}

// EndKeepAlive ends a keep-alive, and reports whether there was one.
func (t *Tokens) EndKeepAlive(ctx context.Context, caller Caller, id string) (ended bool, err error) {
	key, err := keepAliveKey(caller, id)
	if err != nil {
		return false, err
	}
	stored, err := store.Get[keepAliveRecord](ctx, t.kv, key)
	if err != nil {
		return false, err
	}
	if !stored.Exists() {
		return false, nil
	}
	change := t.kv.Change()
	change.Delete(key)
	return change.Commit(ctx)
}

// KeepAlives counts the keep-alives of the caller's JWT or session.
func (t *Tokens) KeepAlives(ctx context.Context, caller Caller) (int64, error) {
	found, err := t.kv.Read(ctx, clientv3.OpGet(keepAlivePrefixOf(caller), clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err != nil {
		return 0, err
	}
	return int64(found.Count(0)), nil
}
