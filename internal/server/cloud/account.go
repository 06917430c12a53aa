package cloud

import (
	"encoding/base64"
	"net/http"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// accountRoutes are those that a client calls before it names a workspace.
// It repeats neither the ping nor the request for the entitlements, so those must not fail for want of a quorum.
func accountRoutes() []server.Route {
	entitlementSet := route(http.MethodGet, "organizations/{org}/entitlement-set", readEntitlements)
	entitlementSet.WriteError = func(r *server.Request, err error) {
		if problem.KindOf(err) != problem.Unavailable {
			writeError(r, err)
			return
		}
		_ = replyEntitlements(r) // They are the same for everyone. The next request is checked again, and is repeated.
	}
	return []server.Route{
		publicRoute(http.MethodGet, "ping", ping),
		entitlementSet,
		route(http.MethodGet, "account/details", readAccount),
		route(http.MethodGet, "organizations/{org}", readOrganization),
		route(http.MethodGet, "organizations/{org}/projects", listProjects),
	}
}

func ping(r *server.Request) error {
	// The clients refuse some flags below this version.
	r.Writer.Header().Set("TFP-API-Version", "2.6")
	// Terraform names the server in its messages. It takes only this name, and otherwise says "HCP Terraform".
	r.Writer.Header().Set("TFP-AppName", "Terraform Enterprise")
	return replyEmpty(r, http.StatusNoContent)
}

func organizationInPath(r *server.Request) (string, error) {
	org := r.PathValue("org")
	return org, api.CheckOrganization(org)
}

type entitlements struct {
	// Operations lets each workspace's execution mode decide where its runs are.
	Operations   bool `json:"operations"`
	StateStorage bool `json:"state-storage"`
}

// readEntitlements turns away whoever can read nothing in the organization. The list of workspaces would too,
// but with backend "remote", Terraform 1.15 reports every failure of that list as "No existing workspaces".
func readEntitlements(r *server.Request) error {
	org, err := organizationInPath(r)
	if err != nil {
		return err
	}
	mayReadThere := func(grant acl.Grant) bool { return grant.MayAllowUnder(acl.Read, org+"/") }
	if !slices.ContainsFunc(r.Caller.Grants, mayReadThere) {
		return r.Caller.RequireAll(acl.Read, org+"/*")
	}
	return replyEntitlements(r)
}

func replyEntitlements(r *server.Request) error {
	granted := entitlements{Operations: true, StateStorage: true}
	return reply(r, http.StatusOK, resource[entitlements]{Type: "entitlement-sets", ID: r.PathValue("org"), Attributes: granted})
}

type user struct {
	Username string `json:"username"`
}

func readAccount(r *server.Request) error {
	name := r.Caller.Name
	return reply(r, http.StatusOK, resource[user]{Type: "users", ID: "user-" + encodeName(name), Attributes: user{Username: name}})
}

// named is the attributes of a resource that is no more than its name.
type named struct {
	Name string `json:"name"`
}

// readOrganization finds every organization, since they need no creating.
func readOrganization(r *server.Request) error {
	org, err := organizationInPath(r)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, resource[named]{Type: "organizations", ID: org, Attributes: named{Name: org}})
}

// listProjects finds the project that is asked for. Projects mean nothing here, but a cloud block may name one.
func listProjects(r *server.Request) error {
	var projects []resource[named]
	if name := r.Query.Get("filter[names]"); name != "" {
		projects = append(projects, resource[named]{Type: "projects", ID: "prj-" + encodeName(name), Attributes: named{Name: name}})
	}
	return replyList(r, projects)
}

// encodeName spells a name in the characters that an ID may have.
func encodeName(name string) string { return base64.RawURLEncoding.EncodeToString([]byte(name)) }
