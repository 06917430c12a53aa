// Package registry serves the provider network mirror and the module registry, for engines that are run by hand.
//
// An engine sends its token for the lists, and none for an archive. So the address of an archive carries a ticket.
package registry

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"tfstate/internal/auth/ticket"
	"tfstate/internal/server"
	"tfstate/internal/store/keyring"
)

// The paths that the engines are given, and those of the archives.
const (
	ProvidersPath = "/mirror/providers/"
	ModulesPath   = "/registry/modules/"

	providerArchivesPath = "/mirror/archives/"
	moduleArchivesPath   = "/registry/archives/"
)

const ticketParameter = "ticket"

// linkLifetime is short, since OpenTofu prints the whole address of a download that fails. An engine uses a link at once.
const linkLifetime = 10 * time.Minute

type registry struct{ ring func() *keyring.Ring }

// Routes returns the routes of both protocols. Ring returns the cluster key, which seals the tickets.
func Routes(ring func() *keyring.Ring) []server.Route {
	g := registry{ring: ring}
	// The engines send HEAD before a download, only to learn whether it may come in parts. The answer says nothing else.
	sayNothing := func(r *server.Request) error {
		r.Writer.WriteHeader(http.StatusOK)
		return nil
	}
	return []server.Route{
		{Method: http.MethodGet, Path: ProvidersPath + server.AnyName, Handle: g.serveProviderList},
		{Method: http.MethodGet, Path: providerArchivesPath + server.AnyName, Public: true, Handle: g.serveProviderArchive},
		{Method: http.MethodHead, Path: providerArchivesPath + server.AnyName, Public: true, Handle: sayNothing},
		{Method: http.MethodGet, Path: ModulesPath + server.AnyName, Handle: g.serveModuleList},
		{Method: http.MethodGet, Path: moduleArchivesPath + server.AnyName, Public: true, Handle: g.serveModuleArchive},
		{Method: http.MethodHead, Path: moduleArchivesPath + server.AnyName, Public: true, Handle: sayNothing},
	}
}

// query returns the end of an address, with a ticket.
func query[T any](g registry, kind ticket.Kind[T], content T) (string, error) {
	issued, err := kind.Issue(g.ring(), content, time.Now())
	return "?" + ticketParameter + "=" + issued, err
}

// admit opens a request's ticket, and only then waits for the store.
func admit[T any](g registry, kind ticket.Kind[T], r *server.Request) (T, error) {
	content, err := kind.Open(g.ring(), r.Query.Get(ticketParameter), time.Now())
	if err != nil {
		return content, err
	}
	return content, r.WaitForServices()
}

// Send answers with size bytes of content.
func Send(r *server.Request, content io.Reader, size int64) error {
	r.Writer.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, err := io.Copy(r.Writer, content)
	if err != nil {
		r.Writer.Header().Del("Content-Length") // If nothing has been sent yet, the error is.
	}
	return err
}
