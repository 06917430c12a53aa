package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/wait"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
)

// The calls between members. Only a holder of the cluster key can make them.
const (
	filePath   = "/mirror/files/" // and a SHA-256; GET and PUT
	changePath = "/mirror/change" // POST: the index has changed
	statusPath = "/mirror/status" // GET: api.MirrorMember
)

const (
	// stallTimeout leaves a member the time to verify the largest file before it sends that.
	stallTimeout = time.Minute
	// callTimeout is for the calls that carry no file.
	callTimeout = 2 * time.Second
	maxReply    = 1 << 20
)

// Handler answers the other members. Changed is called when one says that the index has changed.
func Handler(dir *Dir, changed func(), status func() api.MirrorMember) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+filePath+"{sum}", withSum(dir.sendFile))
	mux.Handle("PUT "+filePath+"{sum}", withSum(dir.takeFile))
	mux.HandleFunc("POST "+changePath, func(http.ResponseWriter, *http.Request) { changed() })
	mux.HandleFunc("GET "+statusPath, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(status()) })
	return mux
}

func withSum(handle func(w http.ResponseWriter, r *http.Request, sum string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error = problem.New(problem.Invalid, "that is not a SHA-256")
		if sum := r.PathValue("sum"); archive.IsSum(sum) {
			err = handle(w, r, sum)
		}
		switch {
		case errors.Is(err, ErrMissing):
			w.WriteHeader(http.StatusGone)
		case err != nil:
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(api.Error{Code: problem.KindOf(err), Message: err.Error(), Hint: problem.HintOf(err)})
		}
	}
}

func (d *Dir) sendFile(w http.ResponseWriter, _ *http.Request, sum string) error {
	content, size, err := d.Open(sum)
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, content) // After a failure the reply is too short, which its reader notices.
	return nil
}

func (d *Dir) takeFile(w http.ResponseWriter, r *http.Request, sum string) error {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Hour))
	err := d.CheckRoom(r.ContentLength)
	if err == nil {
		err = d.Receive(sum, r.Body, nil)
	}
	// A sender that is still writing would not get to read the reason.
	_, _ = io.Copy(io.Discard, r.Body)
	return err
}

// Peer is another member.
type Peer struct {
	Name string
	// Send makes a request, whose URL has only a path, to that member's Handler.
	Send func(*http.Request) (*http.Response, error)
}

func (p Peer) call(ctx context.Context, method, path string, body io.Reader, size int64) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	req.ContentLength = size
	resp, err := p.Send(req)
	if err != nil {
		return nil, fmt.Errorf("member %s: %w", p.Name, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusGone {
		return nil, fmt.Errorf("member %s: %w", p.Name, ErrMissing)
	}
	refusal := api.Error{Code: problem.Unavailable, Message: "it has no mirror", Hint: "upgrade it"}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&refusal)
	return nil, problem.New(refusal.Code, "member %s: %s", p.Name, refusal.Message).Hint("%s", refusal.Hint)
}

// Open returns the peer's copy of a file, which is verified as it is read.
func (p Peer) Open(ctx context.Context, sum string, size int64) (io.ReadCloser, error) {
	ctx, watchdog := wait.Watch(ctx, stallTimeout)
	body, err := p.call(ctx, http.MethodGet, filePath+sum, nil, 0)
	if err != nil {
		watchdog.Stop()
		return nil, err
	}
	body = watchdog.Body(body)
	return archive.ReadCloser{Reader: archive.Verifying(body, sum, size), CloseFunc: body.Close}, nil
}

// Give returns once the peer has one of dir's files on its disk.
func (p Peer) Give(ctx context.Context, dir *Dir, sum string) error {
	content, size, err := dir.Open(sum)
	if err != nil {
		return err
	}
	defer content.Close()
	ctx, watchdog := wait.Watch(ctx, stallTimeout)
	defer watchdog.Stop()
	reply, err := p.call(ctx, http.MethodPut, filePath+sum, watchdog.Reader(content), size)
	if err != nil {
		return err
	}
	return reply.Close()
}

// TellOfChange spares the peer the wait for its next look at the index.
func (p Peer) TellOfChange(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if reply, err := p.call(ctx, http.MethodPost, changePath, nil, 0); err == nil {
		_ = reply.Close()
	}
}

// Status asks what the peer lacks.
func (p Peer) Status(ctx context.Context) (api.MirrorMember, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status := api.MirrorMember{Name: p.Name}
	reply, err := p.call(ctx, http.MethodGet, statusPath, nil, 0)
	if err != nil {
		return status, err
	}
	defer reply.Close()
	err = json.NewDecoder(io.LimitReader(reply, maxReply)).Decode(&status)
	return status, err
}
