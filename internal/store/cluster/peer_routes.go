package cluster

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"

	"tfstate/internal/problem"
)

// peerRoutes gives each call between members to the part that answers it, and all other requests to etcd.
func peerRoutes(m *Member) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+helloPath, serveCall(m.hello.respond))
	mux.Handle("POST "+foundPath, serveCall(m.Founder.handleFound))
	mux.Handle("POST "+joinPath, serveCall(m.Membership.handleJoin))
	mux.Handle("POST "+removePath, serveCall(m.Membership.handleRemove))
	mux.Handle("POST "+hashPath, serveCall(m.Integrity.handleHash))
	mux.Handle("POST "+verifyPath, serveCall(m.Integrity.handleVerify))
	mux.Handle("POST "+defragmentPath, serveCall(m.Database.handleDefragment))
	mux.Handle("POST "+dataStatePath, serveCall(m.selfCheck.handleDataState))
	mux.Handle("POST "+handOverPath, serveCall(m.Leadership.handleHandOver))
	if m.cfg.Extra != nil {
		mux.Handle(extraPrefix+"/", http.StripPrefix(extraPrefix, m.cfg.Extra))
	}
	mux.Handle("/", serveRaft(m.life, &m.port.streams, m.gate))
	return mux
}

func serveRaft(life *lifecycle, open *streams, gate *forkGate) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n := life.currentNode()
		if n == nil {
			http.Error(w, "this member is not running raft", http.StatusServiceUnavailable)
			return
		}
		carriesMessages := strings.HasPrefix(r.URL.Path, rafthttp.RaftPrefix) && r.URL.Path != rafthttp.ProbingPrefix
		if carriesMessages && !gate.admits(r.Context(), callerOf(r)) {
			http.Error(w, "the raft logs of the two members contradict each other", http.StatusServiceUnavailable)
			return
		}
		if strings.HasPrefix(r.URL.Path, rafthttp.RaftStreamPrefix) {
			done := open.track(r)
			defer done()
		}
		n.routes.ServeHTTP(w, r)
	}
}

// callerOf returns the name of the member that has sent a request.
func callerOf(r *http.Request) string { return r.TLS.PeerCertificates[0].Subject.CommonName }

// serveCall is the receiving side of call.
func serveCall[In, Out any](handle func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(io.LimitReader(r.Body, maxCallSize)).Decode(&in); err != nil {
			writeError(w, err)
			return
		}
		// A call is finished even if its caller is gone. Each handler sets its own limits.
		out, err := handle(context.WithoutCancel(r.Context()), in)
		if err != nil {
			writeError(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(out)
	}
}

func writeError(w http.ResponseWriter, err error) {
	w.WriteHeader(http.StatusConflict)
	_ = json.NewEncoder(w).Encode(errorResponse{Code: problem.KindOf(err), Message: err.Error(), Hint: problem.HintOf(err)})
}
