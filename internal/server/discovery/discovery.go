// Package discovery serves the document in which terraform and tofu look up a host's protocols.
package discovery

import (
	"net/http"

	"tfstate/internal/server"
)

// Path is fixed by the clients.
const Path = "/.well-known/terraform.json"

// Document says where each protocol is served.
type Document struct {
	// Cloud is for the cloud block.
	Cloud string `json:"tfe.v2,omitempty"`
	// Remote is for backend "remote". OpenTofu crashes without it, whichever block is used.
	Remote string `json:"tfe.v2.1,omitempty"`
	// RemoteState is for backend "remote" under TF_FORCE_LOCAL_BACKEND.
	RemoteState string `json:"state.v2,omitempty"`

	Login *Login `json:"login.v1,omitempty"`

	Modules string `json:"modules.v1,omitempty"`
}

// Login is how `terraform login` gets a token, by OAuth's authorization code grant.
type Login struct {
	Client     string   `json:"client"`
	GrantTypes []string `json:"grant_types"`
	Authorize  string   `json:"authz"`
	Token      string   `json:"token"`
	// Ports is the range that the client may listen in. The second is not part of it.
	Ports [2]int `json:"ports"`
}

// Route returns the route. It needs no token and no quorum.
func Route(document Document) server.Route {
	handle := func(r *server.Request) error { return server.Reply(r, document) }
	return server.Route{Method: http.MethodGet, Path: Path, Public: true, Handle: handle}
}
