package logincmd

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

const browserWait = 15 * time.Minute

// logInWithBrowser does what `terraform login` does: OAuth's authorization code grant, with PKCE.
func logInWithBrowser(cmd *cobra.Command, c *client.Client) (string, error) {
	tooSlow := problem.New(problem.Unauthenticated, "nobody has logged in within %d minutes", int(browserWait.Minutes())).
		Hint("without a browser, give --token-stdin")
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), browserWait, tooSlow)
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	answer := &callback{state: rand.Text(), codes: make(chan string, 1)}
	server := &http.Server{Handler: answer, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	verifier := oauth2.GenerateVerifier()
	grant := oauth2.Config{
		ClientID: api.CommandClient, RedirectURL: "http://" + listener.Addr().String() + "/login",
		Endpoint: oauth2.Endpoint{AuthURL: c.LastServer() + api.AuthorizePath},
	}
	address := grant.AuthCodeURL(answer.state, oauth2.S256ChallengeOption(verifier))
	command.Say(cmd, "Open this address in a browser, unless one opens by itself:")
	command.Say(cmd, "  %s", address)
	command.Say(cmd, "A browser on another machine ends at an address that does not load. Paste that address here.")
	openBrowser(ctx, address)
	go answer.readPasted(cmd)

	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case code := <-answer.codes:
		return c.ExchangeCode(ctx, api.CommandClient, grant.RedirectURL, code, verifier)
	}
}

// callback takes the address that the console sends the browser to.
type callback struct {
	state string
	codes chan string
}

// codeIn returns "" for an address that does not answer this command's request.
func (c *callback) codeIn(address *url.URL) string {
	if address.Query().Get("state") != c.state {
		return ""
	}
	return address.Query().Get("code")
}

func (c *callback) deliver(code string) {
	select {
	case c.codes <- code:
	default: // one has come already
	}
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	code := c.codeIn(r.URL)
	if code == "" {
		http.Error(w, "This is not the answer that tfstate login is waiting for.", http.StatusBadRequest)
		return
	}
	// With a length and a flush, the browser has the whole page before the command ends.
	const page = "You can close this page, and go back to the terminal.\n"
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	_, _ = io.WriteString(w, page)
	_ = http.NewResponseController(w).Flush()
	c.deliver(code)
}

func (c *callback) readPasted(cmd *cobra.Command) {
	for lines := bufio.NewScanner(cmd.InOrStdin()); lines.Scan(); {
		pasted := strings.TrimSpace(lines.Text())
		address, err := url.Parse(pasted)
		if err == nil && c.codeIn(address) != "" {
			c.deliver(c.codeIn(address))
			return
		}
		if pasted != "" {
			command.Say(cmd, "That is not the address that the browser was sent to. It has code= and state= in it.")
		}
	}
}

// openBrowser does not report a failure, since the address has been printed. The browser outlives this command.
func openBrowser(ctx context.Context, address string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	browser := exec.CommandContext(context.WithoutCancel(ctx), cmp.Or(os.Getenv("BROWSER"), opener), address) //nolint:gosec // the user's own choice
	go func() { _ = browser.Run() }()
}
