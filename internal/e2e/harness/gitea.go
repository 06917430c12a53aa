package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"
)

// GiteaPassword is that of every user.
const GiteaPassword = "planted-password"

// giteaSettings takes the user, the port and further settings. Apart from those, it only makes Gitea start by itself, offline.
const giteaSettings = `RUN_USER = %s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[2]d/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = bcrypt$4
[cron.update_checker]
ENABLED = false
%s`

// Gitea is a real one, on loopback. Its administrator is ann.
type Gitea struct {
	URL     string
	tb      testing.TB
	process *os.Process
}

// StartGitea adds settings to app.ini, and env to its environment.
func StartGitea(tb testing.TB, settings string, env ...string) *Gitea {
	tb.Helper()
	home, port := tb.TempDir(), FreePorts(tb)
	current, err := user.Current()
	require.NoError(tb, err)
	require.NoError(tb, os.MkdirAll(filepath.Join(home, "custom", "conf"), 0o700))
	WriteFile(tb, filepath.Join(home, "custom", "conf", "app.ini"), fmt.Appendf(nil, giteaSettings, current.Username, port, settings))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(tb.Context(), Tool(tb, "gitea"), args...)
		cmd.Env = CleanEnv(tb, home, append(env, "GITEA_WORK_DIR="+home, "GITEA_CUSTOM="+filepath.Join(home, "custom"), "USER="+current.Username)...)
		return cmd
	}
	log, err := os.Create(filepath.Join(home, "log.txt"))
	require.NoError(tb, err)
	server := command("web")
	server.Stdout, server.Stderr = log, log
	StartUntilCleanup(tb, server)
	g := &Gitea{URL: "http://" + Loopback(port), tb: tb, process: server.Process}
	Eventually(tb, func() error {
		if err := Dial(tb, Loopback(port)); err != nil {
			return fmt.Errorf("%w: %s", err, ReadFile(tb, log.Name()))
		}
		return nil
	})
	RequireSuccess(tb, Run(tb, command(strings.Fields(
		"admin user create --admin --must-change-password=false --username ann --email ann@example.com --password "+GiteaPassword)...)))
	return g
}

// Stop kills it, and waits until its port is closed.
func (g *Gitea) Stop() {
	require.NoError(g.tb, g.process.Kill())
	Eventually(g.tb, func() error {
		return Check(Dial(g.tb, strings.TrimPrefix(g.URL, "http://")) != nil, "it still listens")
	})
}

// As returns a client that is logged in as a user.
func (g *Gitea) As(name string) *gitea.Client {
	client, err := gitea.NewClient(g.URL, gitea.SetBasicAuth(name, GiteaPassword), gitea.SetHTTPClient(&http.Client{}))
	require.NoError(g.tb, err)
	return client
}

// AddUser makes a user, and returns a client that is logged in as them.
func (g *Gitea) AddUser(name string) *gitea.Client {
	option := gitea.CreateUserOption{Username: name, Email: name + "@example.com", Password: GiteaPassword, MustChangePassword: new(false)}
	_, _, err := g.As("ann").AdminCreateUser(option)
	require.NoError(g.tb, err)
	return g.As(name)
}

// PushURL is that of a repository, with a user's login.
func (g *Gitea) PushURL(name, repository string) string {
	return strings.Replace(g.URL, "//", "//"+name+":"+GiteaPassword+"@", 1) + "/" + repository + ".git"
}
