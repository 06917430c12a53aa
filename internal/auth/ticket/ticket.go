// Package ticket makes the secret part of a signed URL. Terraform sends no token when it uploads, reads a log or
// downloads an archive, so such a URL must itself say what it allows. Every member can open a ticket, and none stores it.
package ticket

import (
	"encoding/base64"
	"encoding/json"
	"time"

	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// Kind is one use of tickets, whose content is a T. A ticket of one kind is refused as any other.
type Kind[T any] struct {
	Name     string
	Lifetime time.Duration
}

type envelope[T any] struct {
	Content T     `json:"c"`
	Expires int64 `json:"e"`
}

func (k Kind[T]) purpose() string { return "ticket " + k.Name }

// Issue returns a ticket, which needs no escaping in a URL. Its holder cannot read the content.
func (k Kind[T]) Issue(ring *keyring.Ring, content T, now time.Time) (string, error) {
	plain, err := json.Marshal(envelope[T]{Content: content, Expires: now.Add(k.Lifetime).Unix()})
	if err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(ring.Seal(k.purpose(), plain)), nil
}

// Open returns a ticket's content. Its errors never quote the ticket.
func (k Kind[T]) Open(ring *keyring.Ring, ticket string, now time.Time) (T, error) {
	var none T
	invalid := problem.New(problem.Forbidden, "this is not a valid link for %s", k.Name)
	sealed, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil {
		return none, invalid
	}
	plain, ok := ring.Open(k.purpose(), sealed)
	if !ok {
		return none, invalid
	}
	var opened envelope[T]
	if err := json.Unmarshal(plain, &opened); err != nil {
		return none, invalid
	}
	if now.Unix() > opened.Expires {
		return none, problem.New(problem.Forbidden, "the link for %s has expired", k.Name).Hint("run the command again")
	}
	return opened.Content, nil
}
