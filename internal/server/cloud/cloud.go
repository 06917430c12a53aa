// Package cloud serves the protocol of the cloud block and of backend "remote". That is a part of the API of
// HCP Terraform, whose documents are JSON:API.
//
// The clients take a 404 for "no workspace" or "no state", and then plan to create everything. So a 404 is
// only ever the answer to an absence that a quorum has confirmed. They repeat a request that gets a 5xx for about
// six minutes, so a lasting refusal is never one.
//
// This file lists the routes. jsonapi.go and errors.go have the form of the documents. lock.go says how a lock
// gets an ID, which the protocol does not have.
package cloud

import (
	"slices"
	"time"

	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/server/backend"
	"tfstate/internal/store/keyring"
)

// Prefix begins the path of every route.
const Prefix = "/api/v2/"

// Config is what the routes depend on, beside the services of a request.
type Config struct {
	Transfer *backend.Transfer
	// Ring returns the cluster key, which seals the URLs that take no token.
	Ring func() *keyring.Ring
	// UploadTime limits the upload of a configuration.
	UploadTime time.Duration
	// StateSize is the largest state, in bytes.
	StateSize int64
}

// Routes returns the routes of the protocol.
func Routes(cfg Config) []server.Route {
	return slices.Concat(
		accountRoutes(),
		workspaceRoutes(),
		settingsRoutes(),
		lockRoutes(),
		stateRoutes(cfg),
		configurationRoutes(cfg),
		runRoutes(cfg),
		phaseRoutes(cfg),
		[]server.Route{logRoute(cfg)},
		// This one matches every request, so it stays the last.
		[]server.Route{publicRoute(server.AnyMethod, server.AnyName, notServed)},
	)
}

// route returns a route that takes a token. Its path follows Prefix.
func route(method, path string, handle func(*server.Request) error) server.Route {
	return server.Route{Method: method, Path: Prefix + path, Handle: handle, WriteError: writeError}
}

// publicRoute returns a route that takes no token, and waits for no quorum.
func publicRoute(method, path string, handle func(*server.Request) error) server.Route {
	public := route(method, path, handle)
	public.Public = true
	return public
}

// notServed does not quote the path, which may hold the secret part of a signed URL.
func notServed(*server.Request) error {
	return problem.New(problem.Invalid, "tfstate does not serve this route of the HCP Terraform API").
		Hint("docs/reference/cloud.md lists those that it serves")
}
