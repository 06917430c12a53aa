package registry

import (
	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/ticket"
	"tfstate/internal/mirror/protocol"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// providerLink allows the download of one version, for any platform.
type providerLink struct {
	Name    string `json:"n"`
	Version string `json:"v"`
	// Actor is whom the audit log names if the archive must be fetched first.
	Actor string `json:"a"`
}

var providerTicket = ticket.Kind[providerLink]{Name: "a provider's archive", Lifetime: linkLifetime}

func (g registry) serveProviderList(r *server.Request) error {
	asked, err := protocol.ParseProviderPath(r.NameInPath())
	if err != nil {
		return err
	}
	if asked.Platform != "" {
		return problem.New(problem.NotFound, "an archive is at the address that %s.json gives", asked.Version)
	}
	versions, err := r.Mirror.Versions(r.Context(), asked.Name)
	if err != nil {
		return err
	}
	index := protocol.IndexOf(versions.Archives)
	_, hasVersion := index.Versions[asked.Version]
	switch {
	case asked.Version == "" && len(index.Versions) > 0:
		return server.Reply(r, index)
	case hasVersion:
		return g.serveRelease(r, asked, versions.Archives)
	}
	return problem.New(problem.NotFound, "the mirror does not have %s%s", r.NameInPath(), because(versions.UpstreamProblem)).
		Hint("`%s` adds it", api.MirrorAddCommand(asked.Name, asked.Version, "OS_ARCH"))
}

func because(upstreamProblem string) string {
	if upstreamProblem == "" {
		return ""
	}
	return ", and cannot fetch it: " + upstreamProblem
}

func (g registry) serveRelease(r *server.Request, asked api.ArchiveID, archives []api.Archive) error {
	link, err := query(g, providerTicket, providerLink{Name: asked.Name, Version: asked.Version, Actor: r.Caller.Name})
	if err != nil {
		return err
	}
	// The address is relative, so that it also holds behind a proxy that adds to the path.
	folder := "../../../../.." + providerArchivesPath + asked.Name + "/"
	locate := func(id api.ArchiveID) string { return folder + id.FileName() + link }
	return server.Reply(r, protocol.ReleaseOf(archives, asked.Version, locate))
}

func (g registry) serveProviderArchive(r *server.Request) error {
	link, err := admit(g, providerTicket, r)
	if err != nil {
		return err
	}
	asked, err := protocol.ParseProviderPath(r.NameInPath())
	if err != nil {
		return err
	}
	if asked.Name != link.Name || asked.Version != link.Version {
		return problem.New(problem.Forbidden, "this link is for another archive")
	}
	described, content, err := r.Mirror.Open(r.Context(), audit.Actor{Name: link.Actor, Address: r.RemoteHost()}, asked)
	if err != nil {
		return err
	}
	defer content.Close()
	r.Writer.Header().Set("Content-Type", "application/zip")
	return Send(r, content, described.Size)
}
