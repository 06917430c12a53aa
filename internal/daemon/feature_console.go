package daemon

import "tfstate/internal/server/console"

func (d *daemon) consoleFeature() feature {
	return feature{routes: console.Routes(console.Config{
		Server: d.server, Trust: d.trust, Ring: d.keys.Ring, Member: d.cfg.Name, Version: d.version,
		HasMembers: !d.cfg.UsesExternalEtcd(), HasUsers: d.users != nil,
	})}
}
