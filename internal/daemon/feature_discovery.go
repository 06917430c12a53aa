package daemon

import (
	"tfstate/internal/server"
	"tfstate/internal/server/cloud"
	"tfstate/internal/server/discovery"
	"tfstate/internal/server/oauth"
	"tfstate/internal/server/registry"
)

// discoveryFeature tells terraform and tofu where the other features serve their protocols.
func (d *daemon) discoveryFeature() feature {
	document := discovery.Document{
		Cloud: cloud.Prefix, Remote: cloud.Prefix, RemoteState: cloud.Prefix,
		Login:   oauth.Discovery(),
		Modules: registry.ModulesPath,
	}
	return feature{routes: []server.Route{discovery.Route(document)}}
}
