package daemon

import (
	"time"

	"tfstate/internal/mirror/modules"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store/space"
)

var publishedVersions = metric("tfstate_registry_module_versions", "Versions of modules in the registry.")

// modulesFeature is the module registry. Its protocol is served with the mirror's.
func (d *daemon) modulesFeature() feature {
	return feature{
		routes:   v1.ModuleRoutes(),
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.Modules.Measure} },
		open: func(s *openStore) {
			s.Modules = modules.New(modules.Config{Store: s.kv, Blobs: s.blobs, Audit: s.Audit, CheckRoom: d.checkHeadroom, Now: time.Now})
		},
		collect: func(s scrape) {
			// With an external etcd that is down, the scrape would only wait.
			if s.store == nil || !s.ready {
				return
			}
			if count, err := s.store.Modules.Count(s.ctx); err == nil {
				s.gauge(publishedVersions, float64(count))
			}
		},
	}
}
