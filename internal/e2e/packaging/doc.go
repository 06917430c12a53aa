// Package packaging tests the release archives and packages, and hosts that follow the manual under real systemd.
// The tests that need those have the build tag dist; `make test-dist`, `make test-systemd` and `make test-journey` run them.
package packaging
