// Package doctor examines a member's machine, whether or not the member is running.
//
// Begin with Examine, which lists the checks. Each check adds a finding for everything that is wrong,
// and returns the message to show if nothing is.
package doctor

import (
	"cmp"
	"context"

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
	c := &checker{ctx: ctx, cfg: cfg, running: cfg.DataDir.InUse()}
	c.endpoint, _ = disk.ReadJSON[datadir.Endpoint](cfg.DataDir.EndpointFile()) // there is none before the first start
	c.keyFile = cmp.Or(cfg.KeyFile, c.endpoint.KeyFile, cfg.DataDir.KeyFile())
	if c.running {
		c.status, c.statusErr = fetchStatus(ctx, connect)
	}
	c.run("configuration", c.configuration)
	c.run("file modes", c.fileModes)
	c.run("ports", c.ports)
	c.run("members", c.members)
	c.run("clocks", c.clocks)
	c.run("fsync", c.fsync)
	c.run("space", c.space)
	c.run("certificates", c.certificates)
	if cfg.Identities.SSO != nil {
		c.run("single sign-on", c.sso)
	}
	c.run("backups", c.backups)
	c.run("off-site copy", c.offsite)
	c.run("forks", c.forks)
	c.run("mirror", func() string { return c.mirror(connect) })
	return c.findings
}

func fetchStatus(ctx context.Context, connect func() (*client.Client, error)) (*api.ClusterStatus, error) {
	c, err := connect()
	if err != nil {
		return nil, err
	}
	status, err := client.Call(ctx, c, api.GetCluster, api.NoParams{})
	if err != nil {
		return nil, err
	}
	return &status, nil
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
