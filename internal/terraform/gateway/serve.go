package gateway

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/store/blob"
)

const (
	methodLock   = "LOCK"
	methodUnlock = "UNLOCK"

	// applyOperation is what the lock of an apply or a destroy says.
	applyOperation = "OperationTypeApply"
)

func (g *Gateway) handler() http.Handler {
	if g.cfg.Workspace == "" {
		return http.HandlerFunc(g.serve)
	}
	return g.workspaceRoutes()
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	if !g.admits(r) {
		http.Error(w, "this gateway admits only the token in TF_HTTP_PASSWORD", http.StatusUnauthorized)
		return
	}
	g.perform(w, r, r.Method, g.route, writeError)
}

// perform serves a request that has been admitted. It notes the result under method, for Failure.
func (g *Gateway) perform(
	w http.ResponseWriter, r *http.Request, method string,
	handle func(http.ResponseWriter, *http.Request) error, writeError func(http.ResponseWriter, error),
) {
	if !g.beginRequest() {
		w.WriteHeader(http.StatusFailedDependency)
		return
	}
	defer g.handlers.Done()
	err := handle(w, r)
	if r.Method == http.MethodGet && r.Context().Err() != nil {
		return // Terraform has given up on this read, which is no failure of the cluster.
	}
	g.mu.Lock()
	g.failures[method] = err
	g.mu.Unlock()
	if err != nil {
		g.report(err)
		writeError(w, err)
	}
}

func (g *Gateway) admits(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	return subtle.ConstantTimeCompare([]byte(password), []byte(g.password)) == 1 &&
		subtle.ConstantTimeCompare([]byte(r.URL.Query().Get(keyParameter)), []byte(g.key)) == 1
}

// beginRequest makes Close wait for a request. It reports false if Close has been called already.
func (g *Gateway) beginRequest() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	g.handlers.Add(1)
	return true
}

func writeError(w http.ResponseWriter, err error) {
	if refusal, ok := errors.AsType[*client.LockRefusal](err); ok {
		w.WriteHeader(http.StatusLocked)
		_ = json.NewEncoder(w).Encode(refusal.Holder)
		return
	}
	http.Error(w, err.Error(), statusOf(err))
}

func statusOf(err error) int {
	switch problem.KindOf(err) {
	case problem.Invalid:
		return http.StatusBadRequest
	case problem.Unauthenticated:
		return http.StatusUnauthorized
	case problem.Forbidden:
		return http.StatusForbidden
	case problem.Conflict:
		return http.StatusConflict
	case problem.TooLarge:
		return http.StatusRequestEntityTooLarge
	}
	// Terraform would retry a 5xx, but the client has already tried for as long as it should.
	return http.StatusFailedDependency
}

func (g *Gateway) route(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != statePath(g.cfg.Name) {
		return problem.New(problem.Invalid, "this gateway serves only %s", g.cfg.Name).
			Hint("give terraform_remote_state the address of a member")
	}
	switch r.Method {
	case http.MethodGet:
		return g.read(w, r)
	case http.MethodPost, http.MethodPut:
		return g.write(r)
	case methodLock:
		return g.lock(r)
	case methodUnlock:
		return g.unlock(r)
	}
	return problem.New(problem.Invalid, "the gateway does not take %.20q", r.Method).
		Hint("remove the methods from the backend block")
}

// readLockInfo reads the body of a LOCK or UNLOCK. Terraform's force-unlock sends none, which gives the zero LockInfo.
func readLockInfo(r *http.Request) (api.LockInfo, error) {
	body, err := readBody(r, api.MaxLockInfo)
	if err != nil {
		return api.LockInfo{}, err
	}
	if r.Method == methodUnlock && len(body) == 0 {
		return api.LockInfo{}, nil
	}
	return api.ParseLockInfo(body)
}

func readBody(r *http.Request, limit int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), limit)+bytes.MinRead))
	n, err := body.ReadFrom(io.LimitReader(r.Body, limit+1))
	switch {
	case err != nil:
		return nil, problem.New(problem.Invalid, "the request was cut off: %w", err)
	case n > limit:
		return nil, problem.New(problem.TooLarge, "the request is larger than %d bytes", limit)
	}
	return body.Bytes(), nil
}

func (g *Gateway) read(w http.ResponseWriter, r *http.Request) error {
	content, found, err := g.download(r.Context())
	if err != nil {
		return err
	}
	if !found {
		w.WriteHeader(http.StatusNotFound)
		return nil
	}
	sendState(w, content)
	return nil
}

func sendState(w http.ResponseWriter, content []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content)
}

func (g *Gateway) download(ctx context.Context) (content []byte, found bool, err error) {
	content, err = client.Download(ctx, g.cfg.Client, api.PullState, api.VersionParams{StateParams: api.OfState(g.cfg.Name)})
	if err != nil && problem.KindOf(err) != problem.NotFound {
		return nil, false, fmt.Errorf("cannot read %s: %w", g.cfg.Name, err)
	}
	return content, err == nil, nil
}

func (g *Gateway) write(r *http.Request) error {
	content, err := readBody(r, blob.MaxSize)
	if err != nil {
		return err
	}
	return g.save(r.Context(), r.URL.Query().Get("ID"), content)
}

// save goes on even if Terraform dies meanwhile, since this may be the only copy of the state.
func (g *Gateway) save(ctx context.Context, lockID string, content []byte) error {
	if err := g.requireMayChange(); err != nil {
		return err
	}
	outcome, err := g.cfg.Client.Write(context.WithoutCancel(ctx), g.cfg.Name, lockID, content)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.writes = Writes{Version: outcome.Version}
		return nil
	}
	g.writes.Failed = true
	// The cluster keeps a write that it refuses for a conflict, and its message says so.
	g.writes.Kept = problem.KindOf(err) == problem.Conflict
	if g.writes.Kept {
		return err
	}
	return fmt.Errorf("cannot save %s: %w", g.cfg.Name, err)
}

func (g *Gateway) lock(r *http.Request) error {
	info, err := readLockInfo(r)
	if err != nil {
		return err
	}
	return g.acquire(r.Context(), info)
}

func (g *Gateway) hasLease(lockID string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.leases[lockID] != nil
}

func (g *Gateway) acquire(ctx context.Context, info api.LockInfo) error {
	if g.hasLease(info.ID) {
		return nil
	}
	// By its first write, an apply has changed resources already.
	if info.Operation == applyOperation {
		if err := g.requireMayChange(); err != nil {
			return err
		}
	}
	lease, err := Acquire(ctx, g.cfg.Client, g.cfg.Name, info, g.cfg.Lost)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// A repeat of this request may have taken the same lock meanwhile. One heartbeat is enough.
	if duplicate := g.leases[info.ID]; duplicate != nil {
		duplicate.stop()
	}
	g.leases[info.ID] = lease
	return nil
}

func (g *Gateway) unlock(r *http.Request) error {
	info, err := readLockInfo(r)
	if err != nil {
		return err
	}
	return g.release(r.Context(), info)
}

func (g *Gateway) release(ctx context.Context, info api.LockInfo) error {
	g.mu.Lock()
	lease := g.leases[info.ID]
	delete(g.leases, info.ID)
	g.mu.Unlock()
	if lease == nil {
		return g.cfg.Client.Release(ctx, g.cfg.Name, info) // This is a force-unlock.
	}
	// A finished run should not fail over a lock that will expire by itself, so an error is only reported.
	g.report(lease.Release())
	return nil
}
