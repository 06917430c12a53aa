//go:build race

package e2e

// Under the race detector, the binary that the tests start has it too.
const raceFlag = "-race=true"
