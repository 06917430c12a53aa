// Package routewalk has only tests. They call every route that a server has, with no credential and with each grant.
// They do so with tokens, with JWTs, and with the tokens of runs.
//
// A new route fails them until it has a line in protocols_test.go or pages_test.go.
// An operation of the API needs a line in operations_test.go only if its handler decides who may call it.
package routewalk
