package registry

import (
	"net/http"

	"tfstate/internal/api"
	"tfstate/internal/auth/ticket"
	"tfstate/internal/mirror/protocol"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// moduleLink allows the download of one version.
type moduleLink struct {
	Name    string `json:"n"`
	Version string `json:"v"`
}

var moduleTicket = ticket.Kind[moduleLink]{Name: "a module's archive", Lifetime: linkLifetime}

func (g registry) serveModuleList(r *server.Request) error {
	asked, err := protocol.ParseModulePath(r.NameInPath())
	if err != nil {
		return err
	}
	switch asked.Part {
	case protocol.ModuleVersions:
		return serveModuleVersions(r, asked.Name)
	case protocol.ModuleDownload:
		return g.serveModuleLocation(r, asked.PublishedParams)
	}
	return problem.New(problem.NotFound, "an archive is at the address that %s gives", protocol.ModuleDownload)
}

func serveModuleVersions(r *server.Request, name string) error {
	all, err := r.Modules.Versions(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	index, err := protocol.ModuleIndexOf(name, all)
	if err != nil {
		return err
	}
	return server.Reply(r, index)
}

func (g registry) serveModuleLocation(r *server.Request, asked api.PublishedParams) error {
	found, err := r.Modules.Find(r.Context(), r.Caller, asked)
	if err != nil {
		return err
	}
	link, err := query(g, moduleTicket, moduleLink{Name: found.Name, Version: found.Version})
	if err != nil {
		return err
	}
	// As with providers, the address is relative.
	r.Writer.Header().Set(protocol.LocationHeader, "../../../../../.."+moduleArchivesPath+protocol.ModuleArchive+link)
	r.Writer.WriteHeader(http.StatusNoContent)
	return nil
}

func (g registry) serveModuleArchive(r *server.Request) error {
	link, err := admit(g, moduleTicket, r)
	if err != nil {
		return err
	}
	found, err := r.Modules.FindForLink(r.Context(), api.PublishedParams(link))
	if err != nil {
		return err
	}
	content, err := found.Archive(r.Context())
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "application/gzip")
	return Send(r, content, found.Size)
}
