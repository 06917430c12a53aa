package console

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// laptop is a person's machine, with no settings. Whatever would open a browser there leaves the address in a file.
type laptop struct {
	*harness.Project
	opened string
}

func newLaptop(t *testing.T) laptop {
	project, programs := harness.NewProject(t), t.TempDir()
	opened := filepath.Join(programs, "opened")
	script := fmt.Sprintf("#!/bin/sh\nprintf %%s \"$1\" > %[1]q.new && mv %[1]q.new %[1]q\n", opened)
	for _, opener := range []string{"xdg-open", "open"} {
		require.NoError(t, os.WriteFile(filepath.Join(programs, opener), []byte(script), 0o700))
	}
	project.Env = append(project.Env, strings.Replace(harness.PathVariable(t), "=", "="+programs+":", 1))
	return laptop{Project: project, opened: opened}
}

// startLogin runs a login command until it opens a browser, and returns that address.
func (l laptop) startLogin(cmd *exec.Cmd) (address string, wait func() harness.Result) {
	l.TB.Helper()
	wait = harness.Start(l.TB, cmd)
	harness.WaitForFile(l.TB, l.opened)
	address = string(harness.ReadFile(l.TB, l.opened))
	require.NoError(l.TB, os.Remove(l.opened))
	return address, wait
}

// engine is a command of terraform or tofu, whose question gets a yes. It trusts the authority as the guide says.
func (l laptop) engine(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.TB.Context(), harness.Tool(l.TB, program), args...)
	cmd.Dir = l.Dir
	cmd.Env = append(slices.Clip(l.Env), "SSL_CERT_DIR="+filepath.Join(l.Home, ".config", "tfstate")+":/etc/ssl/certs")
	cmd.Stdin = strings.NewReader("yes\n")
	return cmd
}

// engineToken returns what terraform and tofu would send to a member.
func (l laptop) engineToken(member *harness.Member) string {
	var file struct {
		Credentials map[string]struct{ Token string }
	}
	require.NoError(l.TB, json.Unmarshal(harness.ReadFile(l.TB, filepath.Join(l.Home, ".terraform.d", "credentials.tfrc.json")), &file))
	return file.Credentials[member.Address()].Token
}

func (b *browser) visit(address string) {
	b.t.Helper()
	require.Equal(b.t, 200, b.navigate(chromedp.Navigate(address)))
}

func (b *browser) loginCookie() *http.Cookie {
	b.t.Helper()
	all, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	require.NoError(b.t, err)
	i := slices.IndexFunc(all.Cookies, func(cookie *network.Cookie) bool { return cookie.Name == "__Host-tfstate" })
	return &http.Cookie{Name: "__Host-tfstate", Value: harness.At(b.t, all.Cookies, i).Value}
}

// logInAtGitea goes from the console's login page through Gitea's own pages, and back.
func (b *browser) logInAtGitea(user string) int {
	b.t.Helper()
	b.navigate(chromedp.Click(chromedp.CSS("#sso")))
	b.navigate(chromedp.SendKeys(chromedp.CSS("#user_name"), user), chromedp.SendKeys(chromedp.CSS("#password"), harness.GiteaPassword+"\r"))
	return b.press("Authorize Application")
}

// startGiteaForSSO has bob in the team acme:ops, and eve in none. It returns the settings that the guide shows.
func startGiteaForSSO(t *testing.T, members []*harness.Member) (forge *harness.Gitea, settingsFile string) {
	forge = harness.StartGitea(t, "")
	admin := forge.As("ann")
	forge.AddUser("bob")
	forge.AddUser("eve")
	_, _, err := admin.CreateOrg(gitea.CreateOrgOption{Name: "acme"})
	require.NoError(t, err)
	team, _, err := admin.CreateTeam("acme", gitea.CreateTeamOption{Name: "ops", Permission: gitea.AccessModeRead, Units: []gitea.RepoUnitType{gitea.RepoUnitCode}})
	require.NoError(t, err)
	_, err = admin.AddTeamMember(team.ID, "bob")
	require.NoError(t, err)

	guide := string(harness.ReadFile(t, harness.RepoPath("docs", "guide", "sso.md")))
	callback := regexp.MustCompile("`https://state.example.com(/[^`]+)`").FindStringSubmatch(guide)[1]
	option := gitea.CreateOauth2Option{Name: "tfstate", ConfidentialClient: true}
	for _, member := range members {
		option.RedirectURIs = append(option.RedirectURIs, member.URL()+callback)
	}
	application, _, err := admin.CreateOauth2(option)
	require.NoError(t, err)

	dir := t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "sso.secret"), []byte(application.ClientSecret+"\n"))
	settings := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(guide)[1]
	settings = strings.NewReplacer("https://git.example.com", forge.URL, "CLIENT-ID", application.ClientID).Replace(settings)
	return forge, harness.WriteFile(t, filepath.Join(dir, "tfstate.yaml"), []byte(settings))
}

func TestPeopleLogInThroughGitea(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3)
	a, b, c := cluster.Three()
	forge, settings := startGiteaForSSO(t, cluster.Members)
	for _, member := range cluster.Members {
		member.Args = append(member.Args, "--config", settings)
	}
	cluster.Form()
	made := a.CLI("token", "create", "ci", "--grant", "read:*")
	ciToken, handedOver := strings.TrimSpace(made.Stdout), strings.Fields(strings.SplitAfter(made.Stderr, "tfstate ")[1])
	require.Equal(t, strings.Join(harness.URLs(a, b, c), ","), handedOver[1])
	requireEverywhere := func(status int, token string) {
		t.Helper()
		for _, member := range cluster.Members {
			member.Client(token).Want(status, "GET", "/api/v1/states", nil)
		}
	}

	// Eve is in no group that a rule names.
	tab := newBrowser(t, a)
	tab.open("/")
	require.Equal(t, 403, tab.logInAtGitea("eve"))
	tab.waitForText("rule gives sso:eve#3 a grant")
	_, err := chromedp.Call(tab.ctx, network.ClearBrowserCookies, cdp.Empty{})
	require.NoError(t, err)

	// Bob begins in a terminal.
	bob := newLaptop(t)
	address, wait := bob.startLogin(bob.Command(handedOver[:len(handedOver)-1]...))
	tab.visit(address)
	require.Equal(t, 200, tab.logInAtGitea("bob"))
	tab.waitForText("Let tfstate act as you?", "sso:bob#2")
	tab.press("Allow")
	tab.waitForText("go back to the terminal")
	require.Contains(t, harness.RequireSuccess(t, wait()), "as sso:bob#2, until ")
	require.Regexp(t, `Grants +write:\*\n +read:\*\n`, bob.OK("whoami"))
	commandToken := strings.TrimSpace(bob.OK("token", "print"))
	require.Equal(t, commandToken, bob.engineToken(c))

	// Each engine gets a session of its own. It is allowed on one member, and handed out by another.
	var engineToken string
	for engine, member := range map[string]*harness.Member{"terraform": b, "tofu": c} {
		address, wait := bob.startLogin(bob.engine(engine, "login", member.Address()))
		tab.visit(strings.Replace(address, member.URL(), a.URL(), 1))
		tab.press("Allow")
		require.Contains(t, harness.RequireSuccess(t, wait()), "Success!")
		engineToken = bob.engineToken(member)
		require.NotEqual(t, commandToken, engineToken)

		bob.Write(engine+"/main.tf", harness.BlockFor(harness.CloudBlock, member.Address(), fmt.Sprintf("name = %q", engine))+harness.Resource("one"))
		for _, step := range []string{"init", "apply"} {
			harness.RequireSuccess(t, harness.Run(t, bob.engine(engine, "-chdir="+engine, step)))
		}
		require.Equal(t, "sso:bob#2", a.NewestVersion("acme/"+engine).Actor)
	}
	a.Workspace("tofu", engineToken, "app", harness.Resource("one")).Apply()
	require.Equal(t, "sso:bob#2", b.NewestVersion("app").Actor)

	// The console's session is good on every member, until a logout on any.
	tab.baseURL = b.URL()
	tab.open("/ui/sessions")
	require.Equal(t, 4, tab.count("tbody tr"))
	copied := &visitor{HTTPClient: c.Client(""), cookie: tab.loginCookie()}
	copied.waitForText("/ui/states", "sso:bob#2")
	tab.press("Log out")
	requireEverywhere(200, ciToken) // A member that has answered this has also applied the logout.
	copied.send(303, "GET", "/ui/states", "")

	// Without the provider a member starts, and all goes on but a new login through it.
	require.Contains(t, c.CLI(c.WithServeFlags("doctor")...).Stdout, "the provider answers")
	forge.Stop()
	c.Restart()
	require.Contains(t, c.CLI(c.WithServeFlags("doctor")...).Stdout, "cannot use the provider")
	requireEverywhere(200, ciToken)
	requireEverywhere(200, commandToken)
	require.Equal(t, 503, tab.navigate(chromedp.Click(chromedp.CSS("#sso"))))
	tab.waitForText("still work")
	require.Equal(t, 200, tab.logIn(ciToken))

	bob.OK("logout")
	requireEverywhere(401, commandToken)
	requireEverywhere(200, engineToken)
	b.OK("session", "revoke", "--name", "sso:bob#2", "--yes")
	requireEverywhere(401, engineToken)
	require.NotContains(t, a.Log()+b.Log()+c.Log(), "tfs_")
}

// Without single sign-on, a person pastes a token into the console. Here the browser cannot reach the command, as over SSH.
func TestALoginFromABrowserOnAnotherMachine(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	tab := newBrowser(t, member)
	tab.open("/ui/tokens")
	tab.logIn(member.CreateToken("ann", "admin:*"))
	inBrowser(tab, chromedp.SendKeys(chromedp.CSS("#name"), "bob"))
	inBrowser(tab, chromedp.SendKeys(chromedp.CSS("#grants"), "write:prod/*"))
	tab.press("Make the token")
	token := evaluate[string](tab, `document.getElementById("value").textContent`)
	handedOver := strings.Fields(evaluate[string](tab, `document.getElementById("login-command").textContent`))

	bob := newLaptop(t)
	login := bob.Command(handedOver[1 : len(handedOver)-1]...)
	typed, err := login.StdinPipe()
	require.NoError(t, err)
	address, wait := bob.startLogin(login)
	user := &visitor{HTTPClient: member.Client("")}
	question := user.logIn(token, strings.TrimPrefix(address, member.URL()))
	_, err = io.WriteString(typed, "what?\n"+user.send(303, "POST", question, user.csrf).Header.Get("Location")+"\n")
	require.NoError(t, err)
	require.Contains(t, harness.RequireSuccess(t, wait()), "as bob, until ")

	tab.press("Back to the tokens")
	tab.open("/ui/token?name=bob")
	tab.navigate(chromedp.Click(chromedp.CSS("#confirm")))
	tab.waitForText("The token is revoked.")
	harness.RequireFailure(t, bob.Run("whoami"), "log in again")
}
