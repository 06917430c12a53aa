package v1

import (
	"tfstate/internal/api"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/server"
	"tfstate/internal/server/registry"
)

// ModuleRoutes returns the routes of the operations on the module registry.
func ModuleRoutes() []server.Route {
	return []server.Route{
		handle(api.ListPublished, listPublished),
		handleRaw(api.PullPublished, pullPublished),
		handle(api.GetModuleDocs, getModuleDocs),
		handle(api.PublishModule, publishModule),
		handle(api.DeletePublished, deletePublished),
	}
}

func listPublished(r *server.Request, p api.ListPublishedParams) (api.Page[api.PublishedModule], error) {
	return r.Modules.List(r.Context(), r.Caller, p)
}

func pullPublished(r *server.Request, p api.PublishedParams) error {
	found, err := r.Modules.Find(r.Context(), r.Caller, p)
	if err != nil {
		return err
	}
	content, err := found.Archive(r.Context())
	if err != nil {
		return err
	}
	return registry.Send(r, content, found.Size)
}

func getModuleDocs(r *server.Request, p api.PublishedParams) (api.ModuleDocs, error) {
	found, err := r.Modules.Find(r.Context(), r.Caller, p)
	if err != nil {
		return api.ModuleDocs{}, err
	}
	return found.Docs(r.Context())
}

func publishModule(r *server.Request, p api.PublishParams) (api.PublishedModule, error) {
	return r.Modules.Publish(r.Context(), r.Caller, p, r.BodyWithin(modules.UploadTime))
}

func deletePublished(r *server.Request, p api.PublishedParams) (api.Done, error) {
	return r.Modules.Remove(r.Context(), r.Caller, p)
}
