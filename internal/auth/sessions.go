package auth

import (
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// ConsoleLifetime limits a session of the console.
	ConsoleLifetime = 12 * time.Hour
	// sessionOvertime is how long an expired session may finish what it has begun.
	sessionOvertime = 12 * time.Hour
	// maxSessions limits the sessions of one name. One more ends the one that would end first.
	maxSessions = 100
)

var sessionClients = []string{api.ConsoleClient, api.TerraformClient, api.CommandClient}

// ErrSessionEnded is the answer to the token of a session that is not stored.
var ErrSessionEnded = problem.New(problem.Unauthenticated, "the session has ended, or has been revoked").Hint(LogInAgain)

// LogInAgain is the hint for a session that is no longer good.
const LogInAgain = "log in again, with `tfstate login`"

// Sessions are the logins of people, which hold on every member until they expire or are revoked.
type Sessions struct {
	tokens   *Tokens
	kv       *store.Store
	lifetime time.Duration
	begun    *prometheus.CounterVec
}

// NewSessions returns the sessions in the store that has these tokens. None outlasts its login by more than lifetime.
func NewSessions(tokens *Tokens, lifetime time.Duration, metrics prometheus.Registerer) *Sessions {
	begun := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "tfstate_sessions_begun_total", Help: "Sessions that this member has begun, by client.",
	}, []string{"client"})
	for _, client := range sessionClients {
		begun.WithLabelValues(client)
	}
	return &Sessions{tokens: tokens, kv: tokens.kv, lifetime: lifetime, begun: begun}
}

func (s *Sessions) now() time.Time { return s.tokens.now().UTC() }

// Open returns a session with its login, which is yet to be checked. The session may have expired within its overtime.
// It asks a quorum, so a logout holds everywhere at once.
func (s *Sessions) Open(ctx context.Context, token string) (api.Session, Login, error) {
	return s.open(ctx, token)
}

// OpenLocally is Open by this member's copy of the store, which may be out of date.
func (s *Sessions) OpenLocally(ctx context.Context, token string) (api.Session, Login, error) {
	return s.open(ctx, token, clientv3.WithSerializable())
}

func (s *Sessions) open(ctx context.Context, token string, opts ...clientv3.OpOption) (api.Session, Login, error) {
	stored, err := s.find(ctx, token, opts...)
	if err != nil {
		return api.Session{}, Login{}, err
	}
	if !stored.Exists() || stored.Value.Code != nil {
		return api.Session{}, Login{}, ErrSessionEnded
	}
	session := stored.Value.toAPI(api.SessionID(token), s.now())
	if !s.now().Before(stored.Value.end()) {
		return api.Session{}, Login{}, SessionExpired(session)
	}
	login, err := stored.Value.openLogin(token)
	return session, login, err
}

// SessionExpired is the error for a session whose time is up.
func SessionExpired(session api.Session) error {
	return problem.New(problem.Unauthenticated, "the session of %s expired at %s", session.Name, session.Expires.Format(time.RFC3339)).
		Hint(LogInAgain)
}

// find returns the zero record unless the token is that of a stored session or code.
func (s *Sessions) find(ctx context.Context, token string, opts ...clientv3.OpOption) (store.Record[sessionRecord], error) {
	stored, err := store.Get[sessionRecord](ctx, s.kv, SessionKeyPrefix+api.SessionID(token), opts...)
	if subtle.ConstantTimeCompare([]byte(stored.Value.Hash), []byte(hashOf(token))) != 1 {
		return store.Record[sessionRecord]{}, err
	}
	return stored, err
}

// Begin makes a session for the caller, who has given this login.
func (s *Sessions) Begin(ctx context.Context, caller Caller, login Login, client string) (api.NewSession, error) {
	record, err := s.newRecord(ctx, caller, login, client)
	if err != nil {
		return api.NewSession{}, err
	}
	return s.addWithinLimit(ctx, caller, record, login)
}

func (s *Sessions) addWithinLimit(ctx context.Context, caller Caller, record sessionRecord, login Login) (api.NewSession, error) {
	return store.Update(s.kv, "the session", func() (api.NewSession, error) {
		change, err := s.makeRoom(ctx, record.Name)
		if err != nil {
			return api.NewSession{}, err
		}
		if err := s.requireOwnSession(ctx, change, caller); err != nil {
			return api.NewSession{}, err
		}
		sealed, token, err := record.withNewToken(login)
		if err != nil {
			return api.NewSession{}, err
		}
		return s.add(ctx, change, sealed, token)
	})
}

// requireOwnSession makes the change depend on the session that the caller came with, if there is one.
// Otherwise a request that is under way while all of a name's sessions are revoked would leave a new one behind.
func (s *Sessions) requireOwnSession(ctx context.Context, change *store.Change, caller Caller) error {
	if caller.Session.ID == "" {
		return nil
	}
	key := SessionKeyPrefix + caller.Session.ID
	stored, err := store.Get[sessionRecord](ctx, s.kv, key)
	if err != nil {
		return err
	}
	if !stored.Exists() {
		return ErrSessionEnded
	}
	change.IfExists(key)
	return nil
}

func (s *Sessions) newRecord(ctx context.Context, caller Caller, login Login, client string) (sessionRecord, error) {
	switch {
	case !slices.Contains(sessionClients, client):
		return sessionRecord{}, problem.New(problem.Invalid, "a session's client is one of %s", strings.Join(sessionClients, ", "))
	case caller.Run != nil:
		return sessionRecord{}, problem.New(problem.Forbidden, "a run's token cannot begin a session")
	}
	expires, err := s.expiryOf(ctx, caller, login, client)
	if err != nil {
		return sessionRecord{}, err
	}
	if !s.now().Before(expires) {
		return sessionRecord{}, problem.New(problem.Unauthenticated, "the login is too old to begin a session").Hint("log out, and log in again")
	}
	return sessionRecord{Name: caller.Name, Client: client, Address: caller.Address, Created: s.now(), Expires: expires}, nil
}

// expiryOf returns the earliest of the times that limit a new session.
func (s *Sessions) expiryOf(ctx context.Context, caller Caller, login Login, client string) (time.Time, error) {
	limits := []time.Time{login.Time.Add(s.lifetime)}
	if client == api.ConsoleClient {
		limits = append(limits, s.now().Add(ConsoleLifetime))
	}
	if caller.Proof != nil {
		limits = append(limits, caller.Proof.Expires)
	}
	if login.Method == ByToken {
		token, err := store.Get[tokenRecord](ctx, s.kv, byHashPrefix+hashOf(login.Secret))
		if err != nil {
			return time.Time{}, err
		}
		limits = append(limits, token.Value.Expires)
	}
	limits = slices.DeleteFunc(limits, time.Time.IsZero)
	return slices.MinFunc(limits, time.Time.Compare).UTC().Truncate(time.Second), nil
}

// add commits the change together with a new session or code.
func (s *Sessions) add(ctx context.Context, change *store.Change, record sessionRecord, token string) (api.NewSession, error) {
	id := api.SessionID(token)
	change.IfUnchanged(SessionKeyPrefix+id, 0)
	change.Put(SessionKeyPrefix+id, record)
	event := record.event("session.begin", id)
	if record.Code != nil {
		event = audit.Event{Action: "session.authorize", Target: record.Name, Detail: record.Client}
	}
	actor := audit.Actor{Name: record.Name, Address: record.Address}
	if err := store.Committed(s.tokens.audit.Commit(ctx, change, actor, event)); err != nil {
		return api.NewSession{}, err
	}
	if record.Code == nil {
		s.begun.WithLabelValues(record.Client).Inc()
	}
	return api.NewSession{Session: record.toAPI(id, s.now()), Token: token}, nil
}

func (r sessionRecord) event(action, id string) audit.Event {
	return audit.Event{Action: action, Target: r.Name, Detail: fmt.Sprintf("%s, of %s, by %s", id, r.Client, r.Method)}
}

// makeRoom returns a change that ends as many of a name's sessions as one more would put over the limit.
func (s *Sessions) makeRoom(ctx context.Context, name string) (*store.Change, error) {
	type stored struct {
		key string
		end time.Time
	}
	var all []stored
	err := store.Each(ctx, s.kv, store.Range{Prefix: sessionKeysOf(name)}, func(key string, found store.Record[sessionRecord]) bool {
		all = append(all, stored{key, found.Value.end()})
		return true
	})
	slices.SortFunc(all, func(a, b stored) int { return a.end.Compare(b.end) })
	// Logins at the same moment can overshoot the limit, and a change holds only so many operations.
	excess := min(max(0, len(all)+1-maxSessions), store.MaxOps/2)
	change := s.kv.Change()
	for _, old := range all[:excess] {
		change.Delete(old.key)
	}
	return change, err
}
