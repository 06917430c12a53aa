// Package webhook serves /hooks/NAME, where a git host reports a push. The controller checks its signature.
package webhook

import (
	"io"
	"net/http"
	"time"

	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// A webhook carries no token, and its signature can be checked only once all of it has been read.
// These limits bound the memory that anyone can make the server spend on that.
const (
	// maxBody is what GitHub sends at the most.
	maxBody   = 25 << 20
	maxAtOnce = 4
	maxWait   = 5 * time.Second
	// readTime includes the wait.
	readTime = 15 * time.Second
)

var errTooLarge = problem.New(problem.TooLarge, "a webhook may have at most %d MiB", maxBody>>20)

// Route returns the route.
func Route() server.Route {
	slots := fair.New(fair.Config{What: "webhooks", Hint: "send it again", Slots: maxAtOnce, SlowAfter: time.Second})
	handle := func(r *server.Request) error {
		if r.ContentLength > maxBody {
			return errTooLarge
		}
		turn := fair.Request{Owner: r.RemoteHost(), MaxWait: maxWait}
		body, release, err := slots.AcquireToRead(r.Context(), turn, r.BodyWithin(readTime))
		if err != nil {
			return err
		}
		defer release()
		return receivePush(r, body)
	}
	return server.Route{Method: http.MethodPost, Path: "/hooks/" + server.AnyName, Public: true, Handle: handle}
}

func receivePush(r *server.Request, from io.Reader) error {
	body, err := io.ReadAll(io.LimitReader(from, maxBody+1))
	if len(body) > maxBody {
		return errTooLarge
	}
	if err != nil {
		return err
	}
	if err := r.WaitForServices(); err != nil {
		return err
	}
	done, err := r.Chains.Push(r.Context(), r.NameInPath(), r.Header, body)
	if err != nil {
		return err
	}
	return server.Reply(r, done)
}
