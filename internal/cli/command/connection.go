package command

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/profile"
	"tfstate/internal/client"
	"tfstate/internal/daemon"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster"
)

// Connection is a command's client of a store. The store's member may be running inside the command.
type Connection struct {
	Target
	Client *client.Client
	// StartedMember is set if this command runs the member.
	StartedMember bool

	releaseMember func()
	endKeepAlive  func()
}

// WithClient returns the RunE of a command that talks to a server.
func WithClient(run func(cmd *cobra.Command, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return UseClient(cmd, func(c *client.Client) error { return run(cmd, c, args) })
	}
}

// UseClient connects, calls use, and closes the connection. It is for a command that checks its arguments first.
func UseClient(cmd *cobra.Command, use func(c *client.Client) error) error {
	conn, err := Connect(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn.Client)
}

// localStores says on which local stores a command may start a member.
type localStores int

const (
	onDemandStores localStores = iota // those that --local has made
	allStores                         // also that of a stopped server
)

// Connect finds the server. If that is a local store which --local has made, it starts the store's member.
func Connect(cmd *cobra.Command) (*Connection, error) { return connect(cmd, onDemandStores) }

// ConnectToAnyStore is Connect, but also starts a member on the store of a server that is stopped.
func ConnectToAnyStore(cmd *cobra.Command) (*Connection, error) { return connect(cmd, allStores) }

func connect(cmd *cobra.Command, stores localStores) (*Connection, error) {
	if err := RequireFilled(cmd, "server", "token", "data-dir"); err != nil {
		return nil, err
	}
	attach, err := needsLocalMember(cmd, stores)
	if err != nil {
		return nil, err
	}
	conn := &Connection{releaseMember: func() {}}
	if attach {
		warnOfProfile(cmd)
		conn.releaseMember, conn.StartedMember, err = daemon.Attach(cmd.Context(), DataDir(cmd), Version(cmd), cmd.ErrOrStderr())
		if err != nil {
			return nil, err
		}
	}
	conn.Target, err = FindTarget(cmd)
	if err != nil {
		conn.releaseMember()
		return nil, err
	}
	conn.Client = client.New(conn.Config)
	conn.endKeepAlive = conn.Client.KeepAlive(cmd.Context())
	return conn, nil
}

// warnOfProfile is for someone who is logged in and gives --local. Their next command would find none of these states.
func warnOfProfile(cmd *cobra.Command) {
	saved, _ := profile.Load() // a damaged one stops that command
	if saved.Exists() && Setting(cmd, "data-dir") == "" {
		Say(cmd, "You are logged in, so commands use this local store only with --local or --data-dir %s.", problem.Arg(string(DataDir(cmd))))
	}
}

// needsLocalMember reports whether the command must see to it that a member runs in the data directory.
func needsLocalMember(cmd *cobra.Command, stores localStores) (bool, error) {
	create := BoolFlag(cmd, "local")
	if Setting(cmd, "server") != "" {
		if create {
			return false, problem.New(problem.Invalid, "--local is given, and so is a server").
				Hint("leave out --local, or else --server and TFSTATE_SERVER")
		}
		return false, nil
	}
	saved, err := loadProfile(cmd)
	if err != nil || saved.Exists() {
		return false, err
	}
	dir := DataDir(cmd)
	endpoint, _ := readEndpoint(dir) // FindTarget reports a failure
	switch {
	case create || endpoint.OnDemand:
		return true, nil
	case stores == onDemandStores:
		return false, nil
	case cluster.HasData(dir):
		return true, nil
	case !dir.InUse() && dir.Readable():
		return false, problem.New(problem.Invalid, "no server was given, and there is no local store in %s", dir).
			Hint("run `tfstate login URL`, or give --server and --token, or TFSTATE_SERVER and TFSTATE_TOKEN; to start a new store on this machine, add --local")
	}
	return false, nil
}

// Close ends the keep-alive of a JWT or a session, and then releases the local member.
func (c *Connection) Close() {
	c.endKeepAlive()
	c.releaseMember()
}

// URL is the address of the first server.
func (c *Connection) URL() string {
	if c.Local != nil {
		return c.Local.URL
	}
	return c.Servers[0]
}

// Describe says which store is used.
func (c *Connection) Describe(cmd *cobra.Command) string {
	switch {
	case c.Local == nil:
		return "Store: " + strings.Join(c.Servers, ", ")
	case c.StartedMember:
		return "Store: local, in " + string(DataDir(cmd)) + " (running for this command only)"
	}
	return "Store: local, in " + string(DataDir(cmd)) + " (" + c.Local.URL + ")"
}

// AddRetryFlag defines the flag that RetryingClient reads.
func AddRetryFlag(cmd *cobra.Command) {
	cmd.Flags().String("retry-for", "",
		"once a run has begun, retry during an outage of the cluster for this `duration` ($TFSTATE_RETRY_FOR, default 1m)")
}

// RetryingClient returns a client that retries through an outage. It is for a run that has begun, and so has a state to save.
func (c *Connection) RetryingClient(cmd *cobra.Command) (*client.Client, error) {
	retryFor, err := DurationSetting(cmd, "retry-for", time.Minute)
	if err != nil {
		return nil, err
	}
	return c.Client.WithRetryFor(retryFor), nil
}
