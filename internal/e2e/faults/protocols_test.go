package faults

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"tfstate/internal/e2e/harness"
)

type request struct {
	method, path string
	body         []byte
}

// protocol is one way in which a client reaches a state.
type protocol interface {
	fmt.Stringer
	// begin does what comes before a lock, and returns the ID for that. It reports false if it got no definite answer.
	begin(c *trafficClient) (lockID string, began bool)
	// read returns the state, or a 404. It reports whether the answer is definite.
	read(c *trafficClient) (harness.Response, bool)
	// holder returns the lock that a refusal names, or "" if no lock is in the way.
	holder(refusal harness.Response) string

	lock(state, lockID string) request
	unlock(state, lockID string) request
	write(state, lockID string, content []byte) request
	// push replaces whatever is there.
	push(state string, content []byte) request
}

var (
	bothProtocols = []protocol{httpBackend{}, cloudBlock{}}
	// firstProtocol is all that the first release serves.
	firstProtocol = []protocol{httpBackend{}}
)

type httpBackend struct{}

func (httpBackend) String() string { return "http" }

func (httpBackend) begin(c *trafficClient) (string, bool) {
	c.locks++
	return fmt.Sprint(c.id, "-", c.locks), true
}

func (httpBackend) read(c *trafficClient) (harness.Response, bool) {
	return c.once(request{method: "GET", path: "/states/" + c.state})
}

func (httpBackend) holder(refusal harness.Response) string {
	var holder struct{ ID string }
	_ = json.Unmarshal(refusal.Body, &holder)
	return holder.ID
}

func (httpBackend) lock(state, lockID string) request {
	return request{"LOCK", "/states/" + state, harness.LockJSON(lockID)}
}

func (httpBackend) unlock(state, lockID string) request {
	return request{"UNLOCK", "/states/" + state, harness.LockJSON(lockID)}
}

func (httpBackend) write(state, lockID string, content []byte) request {
	return request{"POST", "/states/" + state + "?ID=" + lockID, content}
}

func (httpBackend) push(state string, content []byte) request {
	return request{"PUT", "/api/v1/state/content?force=true&name=" + state, content}
}

// cloudBlock sends what terraform and tofu send with a cloud block. All its clients have the same token.
type cloudBlock struct{}

func (cloudBlock) String() string { return "cloud" }

type cloudAnswer struct {
	Data struct {
		ID         string
		Attributes struct {
			Download string `json:"hosted-state-download-url"`
		}
	}
}

func decodeCloud(reply harness.Response) (answer cloudAnswer) {
	_ = json.Unmarshal(reply.Body, &answer) // The next request fails without its ID or URL.
	return answer
}

// workspacePath takes "" for the workspace's plain ID.
func workspacePath(state, lockID string) string {
	id := "ws-" + base64.RawURLEncoding.EncodeToString([]byte(state)) + "." + lockID
	return "/api/v2/workspaces/" + strings.TrimSuffix(id, ".")
}

// begin reads the workspace, or creates it. To be told that there is none counts as a read of no state.
func (cloudBlock) begin(c *trafficClient) (string, bool) {
	org, name, _ := strings.Cut(c.state, "/")
	workspaces := "/api/v2/organizations/" + org + "/workspaces"
	call := c.traffic.now()
	reply, definite := c.once(request{method: "GET", path: workspaces + "/" + name})
	if definite && reply.Status == 404 {
		c.record(operation{kind: opRead}, call)
		reply, definite = c.once(request{"POST", workspaces, fmt.Appendf(nil, `{"data":{"attributes":{"name":%q}}}`, name)})
	}
	_, lockID, found := strings.Cut(decodeCloud(reply).Data.ID, ".")
	if definite && !found {
		c.traffic.violation("workspace %s came without a lock ID: %d %s", c.state, reply.Status, reply.Body)
	}
	return lockID, definite && found
}

func (cloudBlock) read(c *trafficClient) (harness.Response, bool) {
	current, definite := c.once(request{method: "GET", path: workspacePath(c.state, "") + "/current-state-version"})
	if !definite || current.Status == 404 {
		return current, definite
	}
	return c.once(request{method: "GET", path: decodeCloud(current).Data.Attributes.Download})
}

func (cloudBlock) holder(refusal harness.Response) string {
	if refusal.Status != 409 {
		return ""
	}
	return unnamedHolder
}

func (cloudBlock) lock(state, lockID string) request {
	return request{method: "POST", path: workspacePath(state, lockID) + "/actions/lock"}
}

func (cloudBlock) unlock(state, lockID string) request {
	return request{method: "POST", path: workspacePath(state, lockID) + "/actions/unlock"}
}

func (cloudBlock) write(state, lockID string, content []byte) request {
	return newStateVersion(workspacePath(state, lockID), false, content)
}

func (cloudBlock) push(state string, content []byte) request {
	return newStateVersion(workspacePath(state, ""), true, content)
}

func newStateVersion(workspace string, force bool, content []byte) request {
	const body = `{"data":{"attributes":{"force":%t,"state":"%s"}}}`
	return request{"POST", workspace + "/state-versions", fmt.Appendf(nil, body, force, base64.StdEncoding.EncodeToString(content))}
}
