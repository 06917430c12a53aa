package cloud

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/ticket"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// A client reads the log of a plan or an apply as one text, by offsets, and without its token.
// This file finds the part that it asks for. log_text.go makes that text from the run's events.

const (
	// holdLogRequest is how long a request waits for more text. After an empty answer the client would pause for up to two seconds.
	holdLogRequest = 5 * time.Second
	// lookAtLogEvery is in case this server is not told that the run has moved on.
	lookAtLogEvery = 500 * time.Millisecond
	maxLogPart     = 1 << 20
	maxBookmarks   = 1000
)

// logRef is what a log's URL allows to be read.
type logRef struct {
	runRef
	Apply bool `json:"a,omitempty"`
}

// The clients ask for the URL once, and an apply may take hours.
var logTickets = ticket.Kind[logRef]{Name: "a run's log", Lifetime: 24 * time.Hour}

// bookmark says at which offset the text of a batch of events begins.
type bookmark struct{ batch, offset uint64 }

// logReader remembers how far each log has been read, so that following a long one takes no more time than reading it once.
type logReader struct {
	cfg       Config
	mu        sync.Mutex
	bookmarks map[logRef]bookmark
}

func logRoute(cfg Config) server.Route {
	reader := &logReader{cfg: cfg, bookmarks: map[logRef]bookmark{}}
	return publicRoute(http.MethodGet, "logs/{ticket}", reader.serve)
}

func (l *logReader) serve(r *server.Request) error {
	ref, err := logTickets.Open(l.cfg.Ring(), r.PathValue("ticket"), time.Now())
	if err != nil {
		return err
	}
	r.State = ref.Workspace
	offset, err := numberParam(r, "offset", 0)
	if err != nil {
		return err
	}
	limit, err := numberParam(r, "limit", maxLogPart)
	if err != nil {
		return err
	}
	text, err := l.await(r, ref, offset)
	// A client gives up at the first 5xx. After an empty answer it asks again.
	if err != nil && problem.KindOf(err) != problem.Unavailable {
		return err
	}
	r.Writer.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = r.Writer.Write(text[:min(uint64(len(text)), limit, maxLogPart)])
	return err
}

func numberParam(r *server.Request, name string, fallback uint64) (uint64, error) {
	if !r.Query.Has(name) {
		return fallback, nil
	}
	return api.ParseNumber(name, r.Query.Get(name), 0, math.MaxInt32)
}

// await returns text from the offset on. It waits a while if there is none yet.
func (l *logReader) await(r *server.Request, ref logRef, offset uint64) ([]byte, error) {
	if err := r.WaitForServices(); err != nil {
		return nil, err
	}
	holding, cancel := context.WithTimeout(r.Context(), holdLogRequest)
	defer cancel()
	for {
		changed := r.Chains.RunsChanged()
		text, complete, err := l.read(r, ref, offset)
		if err != nil || len(text) > 0 || complete || !wait.AtMost(holding, changed, lookAtLogEvery) {
			return text, err
		}
	}
}

// read returns some of the text from the offset on, and whether that is the last.
func (l *logReader) read(r *server.Request, ref logRef, offset uint64) (text []byte, complete bool, err error) {
	params := api.LogParams{InstanceID: ref.instance(), Run: ref.Name, Batches: 4}
	if ref.Apply {
		run, err := r.Chains.DescribeRemote(r.Context(), auth.Unrestricted(), params.InstanceID, ref.Name)
		if err != nil || run.Apply == nil {
			return nil, false, err
		}
		params.Run = run.Apply.Name
	}
	secrets, err := r.Secrets.ToMask(r.Context(), nil)
	if err != nil {
		return nil, false, err
	}
	words := logText{ofApply: ref.Apply, mask: secrets.Mask}
	at := l.bookmarkBefore(ref, offset)
	for {
		params.From = at.batch
		page, err := r.Chains.ReadLog(r.Context(), auth.Unrestricted(), params)
		if err != nil {
			return nil, false, err
		}
		if page.Next == 0 && !page.Run.HasEnded() {
			return nil, false, nil
		}
		text = words.ofPage(page, at.batch == 0)
		next := bookmark{batch: page.Next, offset: at.offset + uint64(len(text))}
		if next.offset > offset || !page.More {
			l.remember(ref, at)
			return text[min(offset-at.offset, uint64(len(text))):], page.Run.HasEnded() && !page.More, nil
		}
		at = next
	}
}

func (l *logReader) bookmarkBefore(ref logRef, offset uint64) bookmark {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bookmarks[ref].offset > offset {
		return bookmark{}
	}
	return l.bookmarks[ref]
}

func (l *logReader) remember(ref logRef, at bookmark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.bookmarks) >= maxBookmarks {
		clear(l.bookmarks)
	}
	l.bookmarks[ref] = at
}
