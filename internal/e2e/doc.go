// Package e2e holds the tests and benchmarks that drive the real binary, with real terraform and tofu.
package e2e
