package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// auditAction matches an action of the audit log, where the code spells it out in an event.
var auditAction = regexp.MustCompile(`Action(?::| =) +"([a-z]+\.)([a-z-]+)"`)

func TestAuditActionsAreListed(t *testing.T) {
	const page = "docs/operate/audit.md"
	table := string(readFile(t, repo, page))
	var actions [][]string
	for _, name := range filesUnder(t, repo, "internal") {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			actions = append(actions, auditAction.FindAllStringSubmatch(string(readFile(t, repo, name)), -1)...)
		}
	}
	require.NotEmpty(t, actions)
	for _, action := range actions {
		kind, verb := action[1], action[2]
		row := regexp.MustCompile("(?m)^\\| `" + regexp.QuoteMeta(kind) + "` \\|.*`" + verb + "`")
		assert.True(t, row.MatchString(table), "%s must list the action %s%s", page, kind, verb)
	}
}
