// Package faults tests that a cluster under faults loses no acknowledged write and gives a lock to one holder only.
// Its clients use the protocols of the http backend and of the cloud block, on the same states.
// Begin with run_test.go. The long runs have the build tag faults, and `make test-faults` runs them.
package faults
