package cloud

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/ticket"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/controller"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/store/space"
)

// A configuration version is the archive that a client uploads for one remote run. Nothing is stored until it arrives.

// configuration is what the ID of a configuration version spells: cv-<workspace>.<name>.
type configuration struct {
	Workspace api.StateName `json:"w"`
	// Name is random. It begins with speculativeMark if that was asked for, since the request for the run does not say so.
	Name string `json:"n"`
}

const (
	speculativeMark = "plan-"
	maxNameInID     = 64
)

func (c configuration) id() string { return "cv-" + encodeName(string(c.Workspace)) + "." + c.Name }

func (c configuration) isSpeculative() bool { return strings.HasPrefix(c.Name, speculativeMark) }

func parseConfigurationID(id string) (configuration, error) {
	workspace, name, err := splitID("cv-", id)
	if err == nil && len(name) > maxNameInID {
		return configuration{}, problem.New(problem.Invalid, "%.60q is not the ID of a configuration version", id)
	}
	return configuration{Workspace: workspace, Name: name}, err
}

// uploadPermit is what an upload URL allows.
type uploadPermit struct {
	configuration
	By string `json:"b"`
}

var uploadTickets = ticket.Kind[uploadPermit]{Name: "the upload of a configuration", Lifetime: time.Hour}

type configurationAttributes struct {
	Status      string `json:"status"`
	Speculative bool   `json:"speculative"`
	UploadURL   string `json:"upload-url,omitempty"`
}

func configurationRoutes(cfg Config) []server.Route {
	return []server.Route{
		route(http.MethodPost, workspaceByID+"/configuration-versions", onWorkspace(cfg.createConfiguration)),
		route(http.MethodGet, "configuration-versions/{id}", readConfiguration),
		publicRoute(http.MethodPut, "uploads/{ticket}", cfg.uploadConfiguration),
	}
}

func (cfg Config) createConfiguration(r *server.Request, name api.StateName) error {
	asked, err := decode[resource[configurationAttributes]](r)
	if err != nil {
		return err
	}
	workspace, err := r.Workspaces.Get(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	if err := controller.RequireMayQueue(r.Caller, workspace, asked.Attributes.Speculative); err != nil {
		return err
	}
	created := configuration{Workspace: name, Name: rand.Text()}
	if asked.Attributes.Speculative {
		created.Name = speculativeMark + created.Name
	}
	permit, err := uploadTickets.Issue(cfg.Ring(), uploadPermit{configuration: created, By: r.Caller.Name}, time.Now())
	if err != nil {
		return err
	}
	return replyConfiguration(r, http.StatusCreated, created, configurationAttributes{Status: "pending", UploadURL: absoluteURL(r, "uploads/"+permit)})
}

func replyConfiguration(r *server.Request, status int, c configuration, attributes configurationAttributes) error {
	attributes.Speculative = c.isSpeculative()
	return reply(r, status, resource[configurationAttributes]{Type: "configuration-versions", ID: c.id(), Attributes: attributes})
}

// absoluteURL returns the address of a route, by the name under which the client has reached this server.
func absoluteURL(r *server.Request, path string) string {
	scheme := "https://"
	// The clients speak only HTTPS, also to a proxy that ends it. Another program may not.
	if r.TLS == nil && r.Header.Get("Terraform-Version") == "" && r.Header.Get("X-Forwarded-Proto") != "https" {
		scheme = "http://"
	}
	return scheme + r.Host + Prefix + path
}

func (cfg Config) uploadConfiguration(r *server.Request) error {
	permit, err := uploadTickets.Open(cfg.Ring(), r.PathValue("ticket"), time.Now())
	if err != nil {
		return err
	}
	r.State = permit.Workspace
	if r.ContentLength > api.MaxUpload {
		return applied.TooLarge()
	}
	if err := r.WaitForServices(); err != nil {
		return err
	}
	ctx := space.ChargeTo(r.Context(), audit.CredentialOf(permit.By))
	uploader := auth.Caller{Actor: audit.Actor{Name: permit.By, Address: r.RemoteHost()}}
	err = r.Chains.UploadConfiguration(ctx, uploader, api.InstanceOfWorkspace(permit.Workspace), permit.Name, r.BodyWithin(cfg.UploadTime))
	if err != nil {
		return err
	}
	return replyEmpty(r, http.StatusOK)
}

func readConfiguration(r *server.Request) error {
	c, err := parseConfigurationID(r.PathValue("id"))
	if err != nil {
		return err
	}
	r.State = c.Workspace
	if err := r.Caller.Require(acl.Plan, string(c.Workspace)); err != nil {
		return err
	}
	uploaded, err := r.Chains.HasConfiguration(r.Context(), api.InstanceOfWorkspace(c.Workspace), c.Name)
	if err != nil {
		return err
	}
	if !uploaded {
		return replyConfiguration(r, http.StatusOK, c, configurationAttributes{Status: "pending"})
	}
	return replyConfiguration(r, http.StatusOK, c, configurationAttributes{Status: "uploaded"})
}
