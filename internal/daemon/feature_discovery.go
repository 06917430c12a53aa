package daemon

import (
	"tfstate/internal/server"
	"tfstate/internal/server/discovery"
)

// discoveryFeature tells terraform and tofu where the other features serve their protocols.
func (d *daemon) discoveryFeature() feature {
	document := discovery.Document{}
	return feature{routes: []server.Route{discovery.Route(document)}}
}
