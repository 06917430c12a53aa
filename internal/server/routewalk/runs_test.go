package routewalk

import (
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/server/cloud"
)

// runCallers begins a run of each sort. Their grants are those that the manual gives them.
func (w *world) runCallers() (callers []caller) {
	add := func(k kind, token string, grants ...string) {
		c := w.visitor()
		c.kind, c.token, c.grants = k, token, append([]string{}, grants...)
		page := w.logIn(c)
		require.NotEqual(w.t, 303, page.Status, "the console lets in %s", c)
		callers = append(callers, c)
	}
	addClaimed := func(run api.ClaimedRun, ofWorker, ofModules string) {
		w.keepAlive(run.Token)
		add(workersToken, run.Token, ofWorker)
		add(modulesToken, run.ModuleToken, ofModules)
	}
	// A speculative run takes no lock.
	addClaimed(w.claim(true), "read:"+modules, "read:"+modules)

	must(w, w.Admin, api.ApproveChain, api.ApproveParams{InstanceID: shop, Plan: w.digest})
	addClaimed(w.claim(false), "write:"+modules, "read:"+modules)

	// A remote run waits while its state is locked.
	require.Equal(w.t, 200, w.Do(w.AdminToken, "UNLOCK", "/states/"+workspace, heldLock).Status)
	require.Equal(w.t, 202, w.Do(w.AdminToken, "POST", cloud.Prefix+"runs/"+w.remoteRun.ID+"/actions/apply", "").Status)
	// The modules of a remote run read all that its starter could.
	addClaimed(w.claim(false), "write:"+workspace, "read:*")
	require.Equal(w.t, 200, w.Do(w.AdminToken, "LOCK", "/states/"+workspace, `{"ID":"held-again"}`).Status)

	local := must(w, w.Admin, api.BeginRun, api.BeginRunParams{InstanceID: shop, Body: api.LocalRun{Kind: api.RunApply, Who: "ann@laptop"}})
	w.keepAlive(local.Token)
	add(localToken, local.Token)
	add(endedToken, w.endedToken)
	return callers
}

// keepAlive sends heartbeats, since the walk may take longer than a run's lease.
func (w *world) keepAlive(token string) {
	ctx := w.t.Context()
	var beating sync.WaitGroup
	w.t.Cleanup(beating.Wait)
	beating.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				// If the run is lost, the walk says so.
				_, _ = client.Call(ctx, w.Admin.WithToken(token), api.Heartbeat, api.NoParams{})
			}
		}
	})
}

// sending returns the caller as a call shows them. A run has no login to the console, so there it has no credential.
func (c caller) sending(what call) caller {
	if what.isPage && !notRun(c) {
		return caller{cookie: c.cookie, csrf: c.csrf}
	}
	return c
}
