// Package api declares the operations of /api/v1, and the JSON documents that they and the command line's
// --json output consist of. It also has the names and limits that a server and its clients must agree on.
//
// The files named *_operations.go declare each operation once. The server's routes, the client's calls and
// openapi.yaml all come from those declarations. Operations and fields are only ever added.
//
// The comments on documents and their fields become descriptions in openapi.yaml, so write them for its readers.
package api

import (
	_ "embed"

	"tfstate/internal/problem"
)

//go:generate go run ./openapi

// OpenAPI is the description of /api/v1. `make generate` writes it.
//
//go:embed openapi.yaml
var OpenAPI []byte

// GetOpenAPI is the one operation that needs no credential.
var GetOpenAPI = declare[NoParams, YAML](Spec{
	Method: "GET", Path: "/openapi.yaml", Needs: nothing,
	Summary: "Describe all these operations",
})

// IdempotencyHeader carries a random value that stays the same when a request is repeated.
const IdempotencyHeader = "Idempotency-Key"

// Error is the body of every failure, except a refused LOCK.
type Error struct {
	Code    problem.Kind `json:"code"`
	Message string       `json:"error"`
	Hint    string       `json:"hint,omitempty"`
}

// The sizes of a page of a list. The tags of Paging repeat them.
const (
	DefaultPageSize = 500
	MaxPageSize     = 1000
)

// Paging selects one page of a list.
type Paging struct {
	// After is the "next" of the page before.
	After string `query:"after"`
	Limit int    `query:"limit" min:"1" max:"1000" default:"500"`
}

// Page is one part of a list. A page may be short, or even empty, before the last.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next, if set, is the "after" parameter that asks for the next part.
	Next string `json:"next,omitempty"`
}

// Add appends an item, and reports whether the page has room for another. A limit of 0 is none.
// If the item fills the page, the next one begins after the item's position.
func (p *Page[T]) Add(item T, position string, limit int) (hasRoom bool) {
	p.Items = append(p.Items, item)
	if len(p.Items) != limit {
		return true
	}
	p.Next = position
	return false
}

// Done answers a change that has nothing more to report.
type Done struct {
	// Changed is false if things already were as asked.
	Changed bool `json:"changed"`
}

// Health is the body of a good answer from /health, /livez and /readyz.
type Health struct {
	Status string `json:"status"`
}
