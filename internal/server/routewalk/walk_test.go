package routewalk

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/server"
	"tfstate/internal/server/console"
)

// call is a request, with what is expected of it.
type call struct {
	method, target, body string
	headers              map[string]string
	// isPage sends the caller's cookie in place of their token.
	isPage bool
	may    rule
	// shows has texts that must be in the answer to those whom the rule names, and in no other.
	shows map[string]rule
	// status is for those who are let in, if that is no success.
	status int
	// statusFor limits status to some of them.
	statusFor rule
	// refusals are the statuses for the others, if those are not 401 and 403.
	refusals []int
	// stage orders the calls of those who are let in.
	stage stage
}

// stage is 0 for most calls.
type stage int

const (
	// removing ends an object that other calls need.
	removing stage = iota + 1
	// last ends a login or a name, which the calls that remove something still need.
	last
	// stopping ends the server, so only one caller gets there.
	stopping
)

func (c call) String() string { return c.method + " " + c.target }
func (c call) isRead() bool   { return c.method == "GET" || c.method == "HEAD" }

func TestEveryRouteLetsInJustThoseWithTheRight(t *testing.T) {
	for name, callersIn := range map[string]func(*world) []caller{
		"tokens": (*world).tokenCallers, "JWTs": (*world).jwtCallers, "runs": (*world).runCallers,
	} {
		t.Run(name, func(t *testing.T) { newWorld(t).walk(callersIn) })
	}
}

func (w *world) walk(callersIn func(*world) []caller) {
	calls := slices.Concat(w.backendCalls(), w.cloudCalls(), w.registryCalls(), w.otherCalls(), w.pageCalls(), w.operationCalls())
	w.requireAllRoutesIn(calls)
	callers := callersIn(w)

	// The refusals come first. So each meets its object as it was made, and all of them together must change nothing.
	before := w.changes()
	for _, c := range calls {
		for _, by := range callers {
			by = by.sending(c)
			if !c.may(by) {
				w.checkRefused(by, c)
			}
		}
	}
	assert.Empty(w.t, w.changes()[len(before):])

	order := func(c call) int {
		if c.isRead() {
			return -1
		}
		return int(c.stage)
	}
	slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(order(a), order(b)) })
	for _, c := range calls {
		for _, by := range callers {
			by = by.sending(c)
			if !c.may(by) {
				continue
			}
			w.checkAdmitted(by, c)
			if c.stage == stopping {
				break
			}
		}
	}
	w.t.Logf("%d routes, %d pages, %d calls, %d callers", len(w.Routes), len(console.Pages()), len(calls), len(callers))
}

// changes returns the audit log, which has every change, from the oldest on.
func (w *world) changes() []api.AuditEntry {
	entries := must(w, w.Admin, api.ListAudit, api.AuditParams{Paging: api.Paging{Limit: api.MaxPageSize}}).Items
	slices.Reverse(entries)
	// Reads are written down some time after they have happened.
	return slices.DeleteFunc(entries, func(entry api.AuditEntry) bool { return entry.Action == "state.read" })
}

var variable = regexp.MustCompile(`\\\{\w+\\\}`)

func patternOf(route server.Route) *regexp.Regexp {
	fixed, takesAnyName := strings.CutSuffix(route.Path, server.AnyName)
	pattern := "^" + variable.ReplaceAllString(regexp.QuoteMeta(fixed), "[^/]+")
	if !takesAnyName {
		pattern += "$"
	}
	return regexp.MustCompile(pattern)
}

// requireAllRoutesIn fails for a route or a page that no call reaches.
func (w *world) requireAllRoutesIn(calls []call) {
	unreached := map[string]bool{}
	var patterns []*regexp.Regexp
	for _, route := range w.Routes {
		unreached[route.Method+" "+route.Path] = true
		patterns = append(patterns, patternOf(route))
	}
	for _, page := range console.Pages() {
		unreached[page] = true
	}
	for _, c := range calls {
		path, _, _ := strings.Cut(c.target, "?")
		delete(unreached, c.method+" "+path)
		for i, route := range w.Routes {
			if (route.Method == c.method || route.Method == server.AnyMethod) && patterns[i].MatchString(path) {
				delete(unreached, route.Method+" "+route.Path)
				break
			}
		}
	}
	assert.Empty(w.t, slices.Sorted(maps.Keys(unreached)), "say in this package who may call these")
}

// send keeps its connection, unlike daemontest.Server.Do, since there are thousands of requests.
func (w *world) send(by caller, c call) daemontest.Response {
	body := c.body
	header := http.Header{}
	switch {
	case c.isPage:
		header.Set("Cookie", by.cookie)
		header.Set("Accept", "text/html")
		header.Set("Content-Type", "application/x-www-form-urlencoded")
		if !c.isRead() {
			body += "&csrf=" + by.csrf
		}
	case by.token != "":
		header.Set("Authorization", "Bearer "+by.token)
	}
	for name, value := range c.headers {
		header.Set(name, value)
	}
	req, err := http.NewRequestWithContext(w.t.Context(), c.method, w.URL+c.target, strings.NewReader(body))
	require.NoError(w.t, err)
	req.Header = header
	resp, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(w.t, err, c)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(w.t, err, c)
	return daemontest.Response{Status: resp.StatusCode, Header: resp.Header, Body: string(text)}
}

var pageFailure = regexp.MustCompile(`(?s)<main.*</main>`)

// gist leaves out what all pages have in common.
func gist(reply daemontest.Response) string {
	return strings.Join(strings.Fields(cmp.Or(pageFailure.FindString(reply.Body), reply.Body)), " ")
}

func leadsToLogin(reply daemontest.Response) bool {
	return strings.HasPrefix(reply.Header.Get("Location"), "/ui/login?next=")
}

func (w *world) checkRefused(by caller, c call) {
	reply := w.send(by, c)
	var refused bool
	switch {
	case c.refusals != nil:
		refused = slices.Contains(c.refusals, reply.Status)
	case by.grants == nil && c.isPage && c.isRead():
		refused = leadsToLogin(reply)
	case by.grants == nil && !c.isPage:
		refused = reply.Status == 401
	default:
		refused = reply.Status == 403
	}
	if !refused || strings.Contains(reply.Body, planted) {
		w.t.Errorf("%s must refuse %s, but answers %d %.300s", c, by, reply.Status, gist(reply))
	}
}

func (w *world) checkAdmitted(by caller, c call) {
	reply := w.send(by, c)
	admitted := reply.Status < 400 && !leadsToLogin(reply)
	switch {
	case c.status != 0 && (c.statusFor == nil || c.statusFor(by)):
		admitted = reply.Status == c.status
	case !c.isRead():
		// The object is locked, or an earlier caller has changed it.
		admitted = admitted || slices.Contains([]int{404, 409, 423}, reply.Status)
	}
	if !admitted {
		w.t.Errorf("%s must admit %s, but answers %d %.300s", c, by, reply.Status, gist(reply))
	}
	for text, sees := range c.shows {
		if sees(by) != strings.Contains(reply.Body, text) {
			w.t.Errorf("%s must show %q to %s: %t", c, text, by, sees(by))
		}
	}
}
