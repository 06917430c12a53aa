// Package doctor examines a member's machine, whether or not the member is running.
//
// Begin with Examine, which lists the checks. Each check adds a finding for everything that is wrong,
// and returns the message to show if nothing is.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/config"
	"tfstate/internal/host/datadir"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
)

// Result is how a check came out.
type Result string

// The results. Skip is for a check that needs the member to be running.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "fail"
	Skip Result = "skip"
)

// readyTimeout is short, so that without a quorum the report does not wait for as long as a member would hold a request.
const readyTimeout = 5 * time.Second

// Finding is one line of the report.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// InvalidSettings is the whole report for settings that could not be loaded, since no check can run without them.
func InvalidSettings(err error) []Finding {
	c := &checker{check: "configuration"}
	c.addError(err, "config/tfstate.yaml explains every setting")
	return c.findings
}

// Examine runs every check. It calls connect only if the member is running.
func Examine(ctx context.Context, cfg *config.Config, connect func() (*client.Client, error)) []Finding {
	c := &checker{ctx: ctx, cfg: cfg, keyFile: cfg.KeyFile}
	if !cfg.Stateless {
		c.findServer(connect)
	}
	switch {
	case cfg.UsesExternalEtcd():
		c.examineExternal()
	case problem.KindOf(c.statusErr) == problem.Conflict: // only a server without members answers so
		return InvalidSettings(problem.New(problem.Invalid, "the running server stores in an external etcd, and these settings name none").
			Hint("give the flags or the --config of its serve"))
	default:
		c.examineMember()
	}
	return c.findings
}

func (c *checker) examineMember() {
	c.run("configuration", c.configuration)
	c.run("file modes", c.fileModes)
	c.run("ports", c.ports)
	placeOfMembers := len(c.findings)
	c.run("clocks", c.clocks)
	c.run("fsync", c.fsync)
	c.run("space", c.space)
	c.run("certificates", c.certificates)
	c.examineIdentities()
	c.run("backups", c.backups)
	c.run("off-site copy", c.offsite)
	c.run("forks", c.forks)
	c.runWithAPI("mirror", c.mirror)
	c.examineRuns()

	// This check runs last, since it shows those of the cluster's warnings that no other check has covered.
	later := slices.Clone(c.findings[placeOfMembers:])
	c.findings = c.findings[:placeOfMembers]
	c.run("members", c.members)
	c.findings = append(c.findings, later...)
}

func (c *checker) examineRuns() {
	c.runWithAPI("chains", c.chains)
	c.runWithAPI("workers", c.workers)
}

// findServer learns what it can of the server that uses the data directory.
func (c *checker) findServer(connect func() (*client.Client, error)) {
	dir := c.cfg.DataDir
	c.running = dir.InUse()
	c.endpoint, _ = disk.ReadJSON[datadir.Endpoint](dir.EndpointFile()) // there is none before the first start
	c.keyFile = cmp.Or(c.cfg.KeyFile, c.endpoint.KeyFile, dir.KeyFile())
	if !c.running {
		return
	}
	c.client, c.statusErr = connect()
	if c.statusErr != nil {
		return
	}
	status, err := client.Call(c.ctx, c.client, api.GetCluster, api.NoParams{})
	c.statusErr = err
	if err == nil {
		c.status = &status
	}
	ctx, cancel := context.WithTimeout(c.ctx, readyTimeout)
	defer cancel()
	c.notServing = c.client.Ready(ctx)
}

// checker holds what the checks know about the member, and what they have found.
type checker struct {
	ctx      context.Context
	cfg      *config.Config
	running  bool
	endpoint datadir.Endpoint
	keyFile  string
	// status is nil unless the member has answered. statusErr says why a running member has not.
	status    *api.ClusterStatus
	statusErr error
	// client is nil unless the server is running. notServing says why it could answer no request that needs the store.
	client     *client.Client
	notServing error
	// covered has a part of the text of each of the cluster's warnings that a check has reported in its own words.
	covered []string

	// check is the name of the check that is under way.
	check    string
	findings []Finding
}

// run runs one check. If that adds no finding, the message that it returns becomes one with the result OK.
func (c *checker) run(name string, check func() (okMessage string)) {
	c.check = name
	before := len(c.findings)
	okMessage := check()
	if len(c.findings) == before {
		c.add(OK, okMessage, "")
	}
}

// runWithAPI is run for a check that needs the server to serve.
func (c *checker) runWithAPI(name string, check func(*client.Client) (okMessage string, err error)) {
	c.run(name, func() (okMessage string) {
		if c.cfg.Stateless {
			c.add(Skip, "a server without a data directory has no admin token to ask with", "run `tfstate chain list` as a user")
			return ""
		}
		if c.client == nil {
			c.skipWithoutMember()
			return ""
		}
		err := c.notServing
		if err == nil {
			okMessage, err = check(c.client)
		}
		if err != nil {
			c.add(Skip, "it cannot be examined: "+err.Error(), "run this again once the cluster serves")
		}
		return okMessage
	})
}

// cover keeps the cluster's warnings that have this text out of the report, since the check under way has said the same.
func (c *checker) cover(text string) { c.covered = append(c.covered, text) }

func (c *checker) add(result Result, message, hint string) {
	c.findings = append(c.findings, Finding{Check: c.check, Result: result, Message: message, Hint: hint})
}

// addError fails the check. The error's own hint comes before the one given.
func (c *checker) addError(err error, hint string) {
	c.add(Fail, err.Error(), cmp.Or(problem.HintOf(err), hint))
}

// skipWithoutMember is for a check that needs the member's status, when there is none.
func (c *checker) skipWithoutMember() {
	c.add(Skip, "the member is not answering", "start it, and run this again")
}
