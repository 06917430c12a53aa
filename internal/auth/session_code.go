package auth

import (
	"context"
	"time"

	"golang.org/x/oauth2"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// This file is OAuth's authorization code grant, with PKCE. It is how a person in a browser gives a command a session.
// A code is a record, so any member can exchange it, and only one will. The record stays until the code expires,
// so that a second exchange is noticed.

// codeLifetime leaves time to copy a code from a browser on another machine.
const codeLifetime = 5 * time.Minute

var errBadCode = problem.New(problem.Unauthenticated, "the code is unknown, has expired, or has been used").Hint("run the login command again")

var errCodeReused = problem.New(problem.Unauthenticated, "the code has been used before, so the session that it gave has been revoked").
	Hint("run the login command again")

// Authorize makes a code, which the command that has asked can exchange for a session of the caller.
func (s *Sessions) Authorize(ctx context.Context, caller Caller, login Login, asked api.Authorization) (api.LoginCode, error) {
	if err := asked.Check(); err != nil {
		return api.LoginCode{}, err
	}
	record, err := s.newRecord(ctx, caller, login, asked.Client)
	if err != nil {
		return api.LoginCode{}, err
	}
	record.Code = &codeRecord{RedirectURI: asked.RedirectURI, Challenge: asked.Challenge, SessionExpires: record.Expires}
	record.Expires = s.now().Add(codeLifetime)
	made, err := s.addWithinLimit(ctx, caller, record, login)
	return api.LoginCode{Code: made.Token}, err
}

// CodeExchange is what a command shows to get its session.
type CodeExchange struct {
	Code, Verifier, Client, RedirectURI string
	// Address is where the command runs.
	Address string
}

// Exchange replaces a code with a session.
func (s *Sessions) Exchange(ctx context.Context, shown CodeExchange) (api.NewSession, error) {
	return store.Update(s.kv, "the code", func() (api.NewSession, error) {
		stored, err := s.find(ctx, shown.Code)
		if err != nil {
			return api.NewSession{}, err
		}
		record := stored.Value
		if err := record.checkExchange(shown, s.now()); err != nil {
			return api.NewSession{}, err
		}
		if record.Code.Session != "" {
			return api.NewSession{}, s.revokeForReuse(ctx, record.Code.Session, shown.Address)
		}
		login, err := record.openLogin(shown.Code)
		if err != nil {
			return api.NewSession{}, err
		}
		record.Created = s.now()
		record.Expires = record.Code.SessionExpires
		record.Address = shown.Address
		record.Code = nil
		record, token, err := record.withNewToken(login)
		if err != nil {
			return api.NewSession{}, err
		}

		used := stored.Value
		used.Login = nil
		used.Code.Session = api.SessionID(token)
		key := SessionKeyPrefix + api.SessionID(shown.Code)
		change := s.kv.Change()
		change.IfUnchanged(key, stored.Rev)
		change.Put(key, used)
		return s.add(space.ChargeTo(ctx, audit.CredentialOf(record.Name)), change, record, token)
	})
}

// revokeForReuse ends the session that a code has given, as RFC 6749 asks in 4.1.2, and returns the refusal.
// Only someone with the verifier gets here. So a code in a browser's history is not enough to log its owner out.
func (s *Sessions) revokeForReuse(ctx context.Context, id, address string) error {
	stored, err := store.Get[sessionRecord](ctx, s.kv, SessionKeyPrefix+id)
	if err != nil {
		return err
	}
	if !stored.Exists() {
		return errCodeReused
	}
	actor := audit.Actor{Name: stored.Value.Name, Address: address}
	event := stored.Value.event("session.revoke", id)
	event.Detail += "; its code was used twice"
	if _, err := s.remove(space.ChargeTo(ctx, audit.CredentialOf(actor.Name)), id, stored, actor, event); err != nil {
		return err
	}
	return errCodeReused
}

func (r sessionRecord) checkExchange(shown CodeExchange, now time.Time) error {
	if r.Code == nil || !now.Before(r.Expires) {
		return errBadCode
	}
	sameCommand := shown.Client == r.Client && shown.RedirectURI == r.Code.RedirectURI
	if !sameCommand || oauth2.S256ChallengeFromVerifier(shown.Verifier) != r.Code.Challenge {
		return problem.New(problem.Unauthenticated, "the code was made for another login command").Hint("run the login command again")
	}
	return nil
}
