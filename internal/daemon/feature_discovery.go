package daemon

import (
	"tfstate/internal/server"
	"tfstate/internal/server/cloud"
	"tfstate/internal/server/discovery"
)

// discoveryFeature tells terraform and tofu where the other features serve their protocols.
func (d *daemon) discoveryFeature() feature {
	document := discovery.Document{
		Cloud: cloud.Prefix, Remote: cloud.Prefix, RemoteState: cloud.Prefix,
	}
	return feature{routes: []server.Route{discovery.Route(document)}}
}
