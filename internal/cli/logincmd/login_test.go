package logincmd_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"tfstate/internal/api"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/cli/accesscmd"
	"tfstate/internal/cli/backendcmd"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/cli/logincmd"
	"tfstate/internal/cli/profile"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// laptop is a machine with no settings, and a server that has TLS and a token for ann.
type laptop struct {
	*commandtest.CLI
	t      *testing.T
	server *daemontest.Server
	// handedOver is the line that `token create` has printed, without the program's name.
	handedOver         []string
	token, fingerprint string
	credentialsFile    string
}

func newLaptop(t *testing.T, settings ...string) *laptop {
	cli := commandtest.New(t, logincmd.Login, logincmd.Logout, accesscmd.Token, accesscmd.Session, accesscmd.WhoAmI, backendcmd.Backend)
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_DATA_HOME", "TFSTATE_SERVER", "TFSTATE_DATA_DIR"} {
		t.Setenv(name, "")
	}
	t.Setenv("BROWSER", "true")
	t.Setenv("TFSTATE_TLS_DISABLED", "false")
	l := &laptop{CLI: cli, t: t, server: daemontest.Start(t, settings...), credentialsFile: filepath.Join(home, ".terraform.d", "credentials.tfrc.json")}

	made := l.asAdmin("token", "create", "ann", "--grant", "read:*")
	require.Regexp(t, `^tfs_[a-z2-7]{52}\n$`, made.Stdout)
	line := regexp.MustCompile(`tfstate (login \S+ --ca-fingerprint (\S+) --token-stdin)\n`).FindStringSubmatch(made.Stderr)
	require.NotNil(t, line, made.Stderr)
	l.token, l.handedOver, l.fingerprint = strings.TrimSpace(made.Stdout), strings.Fields(line[1]), line[2]
	return l
}

func (l *laptop) asAdmin(args ...string) commandtest.Result {
	l.t.Helper()
	result := l.Run(append(args, "--data-dir", string(l.server.DataDir))...)
	require.Zero(l.t, result.Status, result.Stderr)
	return result
}

func (l *laptop) logIn(input string) commandtest.Result {
	l.t.Helper()
	result := l.RunWithInput(input, l.handedOver...)
	require.Zero(l.t, result.Status, result.Stderr)
	return result
}

func (l *laptop) requireRefused(want, input string, args ...string) {
	l.t.Helper()
	result := l.RunWithInput(input, args...)
	require.Equal(l.t, 1, result.Status, args)
	require.Contains(l.t, result.Stderr, want)
	require.NotContains(l.t, result.Stderr, l.token)
	require.NoFileExists(l.t, profile.File())
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAfterALoginNoCommandNeedsASetting(t *testing.T) {
	l := newLaptop(t)
	const others = `{"credentials": {"other.invalid": {"token": "theirs"}}}`
	write(t, l.credentialsFile, others)
	for how, saved := range fixture.Encodings([]byte(l.token + "\r\n")) {
		result := l.logIn(string(saved))
		require.Equal(t, "Logged in to "+l.server.URL+" as ann.\n", result.Stdout, how)
		require.NotContains(t, result.Stderr, l.token)
	}
	require.Contains(t, l.OK("whoami"), "read:*")
	require.Equal(t, l.token+"\n", l.OK("token", "print"))
	block := l.Run("backend", "app")
	require.Contains(t, block.Stdout, "BEGIN CERTIFICATE")
	require.Contains(t, block.Stderr, "$(tfstate token print)")
	require.Equal(t, read(t, l.server.DataDir.CAFile()), read(t, profile.AuthorityFile()))
	require.JSONEq(t, `{"credentials": {"other.invalid": {"token": "theirs"}, "`+strings.TrimPrefix(l.server.URL, "https://")+`": {"token": "`+l.token+`"}}}`,
		read(t, l.credentialsFile))
	info, err := os.Stat(profile.File())
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	require.Zero(t, l.RunWithInput(l.token, "login", "--token-stdin").Status, "the server and its authority are known by now")

	require.Contains(t, l.Run("logout").Stderr, "The token itself stays good")
	require.JSONEq(t, others, read(t, l.credentialsFile))
	require.Contains(t, l.Fails("whoami"), "no server was given")
	require.Contains(t, l.Fails("token", "print"), "not logged in")
	require.Equal(t, "You are not logged in.\n", l.OK("logout"))
}

func TestASecondLoginLeavesNoTokenOfTheFirst(t *testing.T) {
	l := newLaptop(t)
	first := profile.Profile{Servers: []string{"https://first.invalid"}, Token: "of-the-first"}
	require.NoError(t, os.MkdirAll(profile.Dir(), 0o700))
	require.NoError(t, first.Save())
	write(t, l.credentialsFile, `{"credentials": {"first.invalid": {"token": "of-the-first"}}}`)
	l.logIn(l.token)
	require.NotContains(t, read(t, l.credentialsFile), first.Token)
	require.Contains(t, read(t, l.credentialsFile), l.token)
}

func TestSettingsComeFirstAndTheTokenStaysWithItsServer(t *testing.T) {
	l := newLaptop(t)
	l.logIn(l.token)
	var sent atomic.Value
	commandtest.HandleHTTP(l.CLI, api.WhoAmI.Spec, func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Authorization"))
		_, _ = w.Write([]byte("{}"))
	})
	for _, servers := range []string{l.URL, l.URL + "," + l.server.URL} {
		sent.Store("not asked")
		l.OK("whoami", "--server", servers)
		require.Empty(t, sent.Load(), servers)
	}
	require.Contains(t, l.OK("whoami", "--server", l.server.URL), "read:*")
	require.Contains(t, l.asAdmin("whoami").Stdout, "admin:*")
	t.Setenv("TFSTATE_TOKEN", l.server.AdminToken)
	require.Contains(t, l.OK("whoami"), "admin:*")
	require.Contains(t, l.Run("token", "create", "bob", "--grant", "read:*").Stderr, strings.Join(l.handedOver, " "))
	require.Contains(t, l.logIn(l.token).Stderr, "TFSTATE_TOKEN is set")

	// A damaged profile must not quietly give way to another store.
	write(t, profile.File(), `{"servers": [], "token": "planted"}`)
	require.Contains(t, l.Fails("whoami"), "profile.json is damaged")
	l.OK("whoami", "--server", l.URL)
	l.OK("logout")
	require.NoFileExists(t, profile.File())
}

func TestTheAuthorityMustBeTheRightOne(t *testing.T) {
	l := newLaptop(t)
	url := l.server.URL
	wrong := strings.Repeat("0", 64)
	l.requireRefused("does not have the fingerprint that was given", l.token, "login", url, "--token-stdin", "--ca-fingerprint", wrong, "--yes")
	l.requireRefused("has 64 hexadecimal digits", l.token, "login", url, "--token-stdin", "--ca-fingerprint", l.fingerprint[:63])
	l.requireRefused("--ca-fingerprint is empty", l.token, "login", url, "--token-stdin", "--ca-fingerprint", "")
	l.requireRefused("cannot be checked without TLS", l.token, "login", l.URL, "--token-stdin", "--ca-fingerprint", l.fingerprint)
	l.requireRefused("no certificate in", l.token, "login", url, "--token-stdin", "--ca-fingerprint", wrong, "--ca-file", l.server.DataDir.CAFile())
	l.requireRefused("which has the fingerprint "+l.fingerprint, l.token, "login", url, "--token-stdin")
	l.requireRefused("does not trust the server's authority", "n\n", "login", url)

	asOpenSSLPrintsIt := "sha256 Fingerprint=" + strings.TrimSuffix(regexp.MustCompile(`..`).ReplaceAllString(strings.ToUpper(l.fingerprint), "$0:"), ":")
	for _, flags := range [][]string{{"--ca-fingerprint", asOpenSSLPrintsIt}, {"--ca-file", l.server.DataDir.CAFile()}, {"--yes"}} {
		result := l.RunWithInput(l.token, append([]string{"login", url, "--token-stdin"}, flags...)...)
		require.Zero(t, result.Status, result.Stderr)
		require.Contains(t, l.OK("whoami"), "ann")
		l.OK("logout")
	}
	result := l.RunWithInput("y\n", "login", url, "--token", l.token)
	require.Contains(t, result.Stderr, l.fingerprint+". Is that the one")
	require.Zero(t, result.Status, result.Stderr)

	// Once an authority is known, another one is not a matter of saying yes.
	otherKey, err := keyring.Generate(time.Now())
	require.NoError(t, err)
	require.NoError(t, profile.Profile{Servers: []string{url}, Authority: string(otherKey.ClientBundle())}.Save())
	require.Contains(t, l.RunWithInput(l.token, "login", "--token-stdin", "--yes").Stderr, "no longer has the authority")
}

func TestAServerThatOnlyCopiesTheAuthorityGetsNoToken(t *testing.T) {
	l := newLaptop(t)
	var claimed api.Authority
	var credentials atomic.Int64
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credentials.Add(int64(len(r.Header.Values("Authorization"))))
		_ = json.NewEncoder(w).Encode(claimed)
	}))
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.StartTLS()
	defer impostor.Close()
	own := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: impostor.Certificate().Raw}))
	claimed = api.Authority{Certificates: read(t, l.server.DataDir.CAFile()) + own, Fingerprint: l.fingerprint}

	l.requireRefused("does not vouch for the server", l.token, "login", impostor.URL, "--token-stdin", "--ca-fingerprint", l.fingerprint)
	require.Zero(t, credentials.Load())
}

func TestNoAuthorityIsTakenFromAnAnswerWithoutTLS(t *testing.T) {
	l := newLaptop(t)
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(api.Authority{Certificates: read(t, l.server.DataDir.CAFile()), Fingerprint: l.fingerprint})
	}))
	defer plain.Close()
	l.requireRefused("does not trust the server's authority", l.token, "login", plain.URL+","+l.server.URL, "--token-stdin")

	result := l.RunWithInput(l.token, "login", plain.URL, "--token-stdin")
	require.Zero(t, result.Status, result.Stderr)
	require.NoFileExists(t, profile.AuthorityFile())
}

func TestRevokingANameEndsItsCodesToo(t *testing.T) {
	l := newLaptop(t)
	l.logIn(l.token)
	asked := api.Authorization{Client: api.CommandClient, RedirectURI: "http://localhost:10000/login", Challenge: oauth2.S256ChallengeFromVerifier("v")}
	authority := keyring.Pool([]byte(read(t, profile.AuthorityFile())))
	ann := client.New(client.Config{Servers: []string{l.server.URL}, Token: l.token, RootCAs: authority})
	made, err := client.Call(t.Context(), ann, api.AuthorizeClient, api.AuthorizeParams{Body: asked})
	require.NoError(t, err)

	l.asAdmin("session", "revoke", "--name", "ann", "--yes")
	_, err = ann.ExchangeCode(t.Context(), asked.Client, asked.RedirectURI, made.Code, "v")
	require.Equal(t, problem.Unauthenticated, problem.KindOf(err))
	require.Contains(t, l.Fails("session", "revoke", "--name", "ann", "--yes"), "there is no session with the name")
}

func TestALoginThatFailsChangesNothing(t *testing.T) {
	l := newLaptop(t)
	for input, want := range map[string]string{
		"":                                "standard input has no token",
		"tfs_" + strings.Repeat("a", 52):  "unknown or has been revoked",
		l.token[:30]:                      "not a tfstate token",
		l.token + "\nTo log in with it\n": "more than one line",
		"“" + l.token + "”":               "characters that no token has",
		strings.Repeat("a", 1<<20):        "more than 16 KiB",
	} {
		l.requireRefused(want, input, l.handedOver...)
	}
	require.NoFileExists(t, l.credentialsFile)
	l.requireRefused("URL is missing", "", "login")

	write(t, l.credentialsFile, `{"credentials": {`)
	l.requireRefused("was left alone", l.token, l.handedOver...)
	require.Equal(t, `{"credentials": {`, read(t, l.credentialsFile))
}

func TestAPasswordBecomesASessionThatLogoutEnds(t *testing.T) {
	l := newLaptop(t, "auth: {basic_file: "+write(t, filepath.Join(t.TempDir(), "users.yaml"), "bob: planted\n")+"}")
	session := func() (token, id string) {
		require.Contains(t, l.logIn("bob:planted").Stdout, "as user:bob, until ")
		token = strings.TrimSpace(l.OK("token", "print"))
		return token, api.SessionID(token)
	}
	_, firstID := session()
	second, secondID := session()
	require.NotContains(t, read(t, profile.File())+read(t, l.credentialsFile), "planted")
	require.Regexp(t, firstID+` +user:bob +tfstate-cli +password .*\n`+secondID+` .*\(this one\)\n$`, l.OK("session", "list"))

	require.NotContains(t, l.Fails("session", "revoke", second, "--yes"), second)
	require.Contains(t, l.Fails("session", "revoke", firstID), "not confirmed")
	l.OK("session", "revoke", firstID, "--yes")
	require.Contains(t, l.Fails("session", "revoke", firstID, "--yes"), "there is no session")
	l.OK("logout")
	require.Equal(t, "[]\n", l.asAdmin("session", "list", "--json").Stdout)

	session()
	l.asAdmin("session", "revoke", "--name", "user:bob", "--yes")
	require.Contains(t, l.Fails("whoami"), "hint: log in again")
	l.OK("logout")

	_, id := session()
	require.NoError(t, l.server.Stop())
	require.Contains(t, l.Fails("logout"), "tfstate session revoke "+id)
	require.NoFileExists(t, profile.File())
}

func TestAServerWithoutAuthenticationNeedsNoToken(t *testing.T) {
	l := newLaptop(t, "auth: {disabled: true}")
	require.Contains(t, l.OK("login", l.server.URL, "--ca-fingerprint", l.fingerprint), "as (anonymous)")
	require.Contains(t, read(t, l.credentialsFile), `"token": "none"`)
}

func TestALoginDuringARotationOutlastsIt(t *testing.T) {
	l := newLaptop(t)
	l.logIn(l.token)
	step := func(change func(*keyring.Ring) (*keyring.Ring, error)) *keyring.Ring {
		ring, err := keyring.Load(l.server.DataDir.KeyFile())
		require.NoError(t, err)
		ring, err = change(ring)
		require.NoError(t, err)
		require.NoError(t, disk.WriteFile(l.server.DataDir.KeyFile(), ring.Marshal(), 0o600))
		return ring
	}
	added := step(func(r *keyring.Ring) (*keyring.Ring, error) { return r.Add(keyring.ClientAuthority, time.Now()) })
	require.Eventually(t, func() bool {
		l.RunWithInput(l.token, "login", "--token-stdin")
		return read(t, profile.AuthorityFile()) == string(added.ClientBundle())
	}, time.Minute, 200*time.Millisecond)

	activated := step(func(r *keyring.Ring) (*keyring.Ring, error) { return r.Activate(keyring.ClientAuthority) })
	require.Eventually(t, func() bool {
		line := l.Run("token", "create", rand.Text(), "--grant", "metrics", "--data-dir", string(l.server.DataDir)).Stderr
		return strings.Contains(line, activated.ClientAuthority().Fingerprint())
	}, time.Minute, 200*time.Millisecond)
	require.Contains(t, l.OK("whoami"), "ann")
}

func TestAServerWithACertificateFromElsewhere(t *testing.T) {
	authority := federatedtest.NewAuthority(t, "acme")
	issued := authority.Issue(x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
	l := newLaptop(t)
	require.NoError(t, l.server.Stop())
	pair := write(t, filepath.Join(t.TempDir(), "server.pem"), string(issued.PEM)+string(issued.KeyPEM))
	t.Setenv("TFSTATE_TLS_CERTIFICATE", pair)
	t.Setenv("TFSTATE_TLS_KEY", pair)
	url := daemontest.StartIn(t, l.server.DataDir).URL
	require.Contains(t, l.asAdmin("token", "create", "bob", "--grant", "read:*").Stderr, "login "+url+" --token-stdin")

	l.requireRefused("is not from its built-in authority", l.token, "login", url, "--token-stdin", "--yes")
	caFile := write(t, filepath.Join(t.TempDir(), "acme.pem"), string(authority.PEM))
	l.requireRefused("tls.names", l.token, "login", strings.Replace(url, "127.0.0.1", "localhost", 1), "--token-stdin", "--ca-file", caFile)
	require.Zero(t, l.RunWithInput(l.token, "login", url, "--token-stdin", "--ca-file", caFile).Status)
	require.Contains(t, l.OK("whoami"), "ann")
}
