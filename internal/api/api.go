// Package api holds the JSON documents of /api/v1 and of the command line's
// --json output. Fields are only ever added. openapi.yaml describes them.
package api

import (
	_ "embed"

	"tfstate/internal/problem"
)

// OpenAPI is the description of /api/v1.
//
//go:embed openapi.yaml
var OpenAPI []byte

// IdempotencyHeader carries a random value that stays the same when a request is repeated.
const IdempotencyHeader = "Idempotency-Key"

// Page sizes of the routes that list.
const (
	DefaultPageSize = 500
	MaxPageSize     = 1000
)

// Error is the body of every failure, except a refused LOCK.
type Error struct {
	Code    problem.Kind `json:"code"`
	Message string       `json:"error"`
	Hint    string       `json:"hint,omitempty"`
}

// Page is one part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next, if set, is the "after" parameter that asks for the next part.
	Next string `json:"next,omitempty"`
}

// Health is the body of a good answer from /health, /livez and /readyz.
type Health struct {
	Status string `json:"status"`
}
