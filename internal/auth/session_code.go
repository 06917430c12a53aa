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
// A code is a record, so any member can exchange it, and only one will.

// codeLifetime leaves time to copy a code from a browser on another machine.
const codeLifetime = 5 * time.Minute

var errBadCode = problem.New(problem.Unauthenticated, "the code is unknown, has expired, or has been used").Hint("run the login command again")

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
		login, err := record.openLogin(shown.Code)
		if err != nil {
			return api.NewSession{}, err
		}
		record.Created = s.now()
		record.Expires = record.Code.SessionExpires
		record.Address = shown.Address
		record.Code = nil

		key := SessionKeyPrefix + api.SessionID(shown.Code)
		change := s.kv.Change()
		change.IfUnchanged(key, stored.Rev)
		change.Delete(key)
		return s.add(space.ChargeTo(ctx, audit.CredentialOf(record.Name)), change, record, login)
	})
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
