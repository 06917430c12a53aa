package gateway

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/store/blob"
)

// Terraform runs the http backend only in the workspace "default". So a gateway with a Config.Workspace is a
// backend "remote" instead, whose one workspace is the gateway's state. This file turns that protocol's requests into
// the same reads, writes and locks.

const (
	// WorkspaceHost is the host name in the backend block. No such host can exist. The CLI configuration leads it to the gateway.
	WorkspaceHost = "gateway.tfstate.invalid"
	// workspacePrefix is there because only a backend with a prefix has other workspaces than "default".
	workspacePrefix = "tfstate-"
	apiPrefix       = "/api/v2/"
)

// WorkspaceBackend is the backend block for a gateway that has a workspace.
const WorkspaceBackend = `backend "remote" {
    hostname     = "` + WorkspaceHost + `"
    organization = "tfstate"
    workspaces { prefix = "` + workspacePrefix + `" }
  }`

// CLIConfig returns the blocks that Terraform's CLI configuration needs for WorkspaceBackend.
func (g *Gateway) CLIConfig() string {
	const blocks = `host %[1]q {
  services = { "tfe.v2.1" = %[2]q, "state.v2" = %[2]q }
}
credentials %[1]q {
  token = %[3]q
}
`
	return fmt.Sprintf(blocks, WorkspaceHost, g.origin+apiPrefix, g.workspaceToken)
}

// workspaceRoutes never answer 404, which Terraform would take for a workspace that it must create.
func (g *Gateway) workspaceRoutes() http.Handler {
	routes := http.NewServeMux()
	// Method is that of the same request to an http backend, or "" if the request does not reach the cluster.
	handle := func(pattern, method string, handler func(http.ResponseWriter, *http.Request) error) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.api+json")
			w.Header().Set("TFP-API-Version", "2.6")
			if !g.admitsToWorkspace(r) {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			g.perform(w, r, method, handler, writeWorkspaceError)
		})
	}
	const organization, workspace = apiPrefix + "organizations/tfstate", apiPrefix + "workspaces/{id}"
	handle("GET "+apiPrefix+"ping", "", func(http.ResponseWriter, *http.Request) error { return nil })
	handle("GET "+organization+"/entitlement-set", "", readEntitlements)
	handle("GET "+organization+"/workspaces", "", g.listWorkspaces)
	handle("GET "+organization+"/workspaces/{name}", "", g.readWorkspace)
	handle("GET "+workspace+"/current-state-version", "", readCurrentVersion)
	handle("GET "+apiPrefix+"download", http.MethodGet, g.downloadVersion)
	handle("POST "+workspace+"/state-versions", http.MethodPost, g.writeVersion)
	handle("POST "+workspace+"/actions/lock", methodLock, g.lockWorkspace)
	handle("POST "+workspace+"/actions/unlock", methodUnlock, g.unlockWorkspace)
	handle("POST "+workspace+"/actions/force-unlock", methodUnlock, g.forceUnlockWorkspace)
	handle("/", "", func(http.ResponseWriter, *http.Request) error { return g.onlyOneWorkspace() })
	return routes
}

func (g *Gateway) admitsToWorkspace(r *http.Request) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+g.workspaceToken)) == 1
}

func (g *Gateway) onlyOneWorkspace() error {
	return problem.New(problem.Invalid, "here there is only the workspace %s, which is the state %s", g.cfg.Workspace, g.cfg.Name)
}

// resource is an object of JSON:API. It has the attributes of all the types that are sent here.
type resource struct {
	Type       string `json:"type"`
	ID         string `json:"id"`
	Attributes struct {
		Name             string `json:"name,omitempty"`
		ExecutionMode    string `json:"execution-mode,omitempty"`
		TerraformVersion string `json:"terraform-version,omitempty"`
		DownloadURL      string `json:"hosted-state-download-url,omitempty"`
	} `json:"attributes"`
}

func sendData[D resource | []resource](w http.ResponseWriter, data D) error {
	// An error means that Terraform has gone, which is no failure of the cluster.
	_ = json.NewEncoder(w).Encode(map[string]D{"data": data})
	return nil
}

func sendRefusal(w http.ResponseWriter, status int, reason string) {
	w.WriteHeader(status)
	type refusal struct {
		Title string `json:"title"`
	}
	_ = json.NewEncoder(w).Encode(map[string][]refusal{"errors": {{Title: reason}}})
}

func writeWorkspaceError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	_, refusedLock := errors.AsType[*client.LockRefusal](err)
	if refusedLock && problem.KindOf(err) != problem.Conflict {
		status = http.StatusLocked // Nobody holds the lock, so Terraform must not wait for it, as it does after a 409.
	}
	sendRefusal(w, status, err.Error())
}

// readEntitlements grants none, and so every run is local.
func readEntitlements(w http.ResponseWriter, _ *http.Request) error {
	return sendData(w, resource{Type: "entitlement-sets", ID: "tfstate"})
}

// workspace describes the one workspace. Terraform names it by this ID in all its later requests,
// so a new ID for each reading serves as that process's lock ID.
func (g *Gateway) workspace() resource {
	described := resource{Type: "workspaces", ID: rand.Text()}
	described.Attributes.Name = workspacePrefix + g.cfg.Workspace
	described.Attributes.ExecutionMode = api.ExecutionLocal
	described.Attributes.TerraformVersion = "latest"
	return described
}

func (g *Gateway) listWorkspaces(w http.ResponseWriter, _ *http.Request) error {
	return sendData(w, []resource{g.workspace()})
}

func (g *Gateway) readWorkspace(w http.ResponseWriter, r *http.Request) error {
	// Terraform adds no prefix to a name that begins with it.
	if strings.TrimPrefix(r.PathValue("name"), workspacePrefix) != strings.TrimPrefix(g.cfg.Workspace, workspacePrefix) {
		return g.onlyOneWorkspace()
	}
	return sendData(w, g.workspace())
}

// readCurrentVersion always finds one, which saves a request to the cluster. The download decides.
func readCurrentVersion(w http.ResponseWriter, _ *http.Request) error {
	return sendData(w, currentVersion())
}

// downloadVersion sends nothing if there is no state, which is how Terraform takes an empty download.
func (g *Gateway) downloadVersion(w http.ResponseWriter, r *http.Request) error {
	content, _, err := g.download(r.Context())
	if err != nil {
		return err
	}
	sendState(w, content)
	return nil
}

func currentVersion() resource {
	version := resource{Type: "state-versions", ID: "current"}
	version.Attributes.DownloadURL = apiPrefix + "download"
	return version
}

func (g *Gateway) writeVersion(w http.ResponseWriter, r *http.Request) error {
	// Base64 adds a third to the state, and its outputs come a second time.
	body, err := readBody(r, 3*blob.MaxSize)
	if err != nil {
		return err
	}
	var request struct {
		Data struct {
			Attributes struct{ State []byte }
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return problem.New(problem.Invalid, "the request is not a state version") // The decoder's message may quote the state.
	}
	content := request.Data.Attributes.State
	if content == nil {
		// These words make Terraform send the state itself, in place of asking for a URL to upload it to.
		sendRefusal(w, http.StatusUnprocessableEntity, "param is missing or the value is empty: state")
		return nil
	}
	lockID := r.PathValue("id")
	if !g.hasLease(lockID) {
		lockID = "" // This is a run with -lock=false.
	}
	if err := g.save(r.Context(), lockID, content); err != nil {
		return err
	}
	return sendData(w, currentVersion())
}

func (g *Gateway) lockInfo(r *http.Request) api.LockInfo {
	info := api.LockInfo{ID: r.PathValue("id"), Operation: "OperationTypePlan", Who: g.cfg.Who, Version: r.Header.Get("Terraform-Version")}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.applying {
		info.Operation = applyOperation
	}
	return info
}

func (g *Gateway) lockWorkspace(w http.ResponseWriter, r *http.Request) error {
	if err := g.acquire(r.Context(), g.lockInfo(r)); err != nil {
		return err
	}
	return sendData(w, g.workspace())
}

func (g *Gateway) unlockWorkspace(w http.ResponseWriter, r *http.Request) error {
	if err := g.release(r.Context(), g.lockInfo(r)); err != nil {
		return err
	}
	return sendData(w, g.workspace())
}

func (g *Gateway) forceUnlockWorkspace(w http.ResponseWriter, r *http.Request) error {
	if err := g.release(r.Context(), api.LockInfo{}); err != nil {
		return err
	}
	return sendData(w, g.workspace())
}
