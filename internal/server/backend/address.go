package backend

import (
	"bytes"
	"io"

	"tfstate/internal/api"
	"tfstate/internal/server"
)

// addressing is where a route has the name of its state.
type addressing int

const (
	inPath addressing = iota
	// inQuery is terraform-backend-etcd's way.
	inQuery
)

func (a addressing) stateName(r *server.Request) (api.StateName, error) {
	if a == inPath {
		return api.ParseStateName(r.NameInPath())
	}
	if !r.Query.Has("state") {
		return "", api.MissingParam("state")
	}
	return api.ParseStateName(r.Query.Get("state"))
}

// routeWithoutLock returns a route that Terraform does not call as part of a locked run.
func (a addressing) routeWithoutLock(path string, handle handler) server.Route {
	return server.Route{Path: path, SharesQuorum: true, Handle: func(r *server.Request) error {
		name, err := a.stateName(r)
		if err != nil {
			return err
		}
		r.State = name
		if a == inQuery {
			return handle(r, r.States.WithSpelling(r.Query.Get("state")))
		}
		return handle(r, r.States)
	}}
}

// route returns a route that Terraform calls, for this action, while it holds a lock.
func (a addressing) route(path string, handle handler, action server.LockAction) server.Route {
	route := a.routeWithoutLock(path, handle)
	route.LockUse = func(r *server.Request) (server.LockUse, bool) {
		name, err := a.stateName(r)
		if err != nil {
			return server.LockUse{}, false
		}
		use := server.LockUse{Action: action, State: name}
		switch action {
		case server.ReadUnderLock:
			return use, true
		case server.WriteUnderLock:
			use.LockID = r.Query.Get("ID")
		case server.RenewLock, server.ReleaseLock:
			use.LockID = peekLockID(r)
		}
		return use, use.LockID != ""
	}
	return route
}

// peekLockID returns the ID in the request's lock JSON, or "". It leaves the body for the handler to read.
func peekLockID(r *server.Request) string {
	body, _ := r.SmallBody(api.MaxLockInfo)
	r.Body = io.NopCloser(bytes.NewReader(body))
	info, _ := api.ParseLockInfo(body)
	return info.ID
}
