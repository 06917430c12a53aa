package pulls

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"tfstate/internal/api"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
)

var hidePlanted = strings.NewReplacer("planted", "(sensitive)").Replace

// newReport has a plan for each instance, which destroys the first of its resources and creates the others.
func newReport(word string, instances, resources int) report {
	r := report{
		record: record{Chain: word, Number: 3, Head: "0123456789abcdef"},
		chain:  controller.WithForge{Name: word, Console: "https://tfstate.example.com/", Instances: []api.Chain{{Instance: "prod"}}},
		plans:  map[string]api.Plan{},
	}
	for i := range instances {
		name := fmt.Sprint(word, i)
		changes := api.Changes{Add: resources - 1, Destroy: 1}
		plan := api.Plan{
			Run:     api.Run{Name: "4-abc", Result: api.RunSucceeded, Modules: []api.ModuleResult{{Name: word, Status: api.ModulePlanned, Changes: changes}}},
			Modules: []api.ModulePlan{{Name: word, Changes: changes}}, Destructive: 1, Total: resources,
			Policies: []api.PolicyResult{{Module: word, Policy: word, Level: api.PolicyWarn, Message: word}},
		}
		for range resources {
			plan.Changes = append(plan.Changes, api.PlannedChange{
				Module: word, PlannedResource: api.PlannedResource{Address: "a." + word, Actions: []string{"create"}},
				Attributes: []api.AttributeChange{{Path: word, Action: api.Added, After: word}},
			})
		}
		plan.Changes[0].Actions = []string{"delete"}
		r.Instances = append(r.Instances, instance{Name: name, Run: "4-abc", Note: word, After: outcome{State: forge.Failure, Text: word}})
		r.plans[name] = plan
	}
	return r
}

// outsideCode returns all of a comment that a forge would not show as code.
func outsideCode(t *testing.T, comment string) string {
	source := []byte(comment)
	var outside bytes.Buffer
	require.NoError(t, ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.CodeSpan, *ast.FencedCodeBlock:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			outside.Write(node.Value(source))
		case *ast.RawHTML:
			outside.Write(node.Segments.Value(source))
		case *ast.HTMLBlock:
			outside.Write(node.Lines().Value(source))
		}
		return ast.WalkContinue, nil
	}))
	return outside.String()
}

func TestACommentLeadsWithWhatIsDestroyed(t *testing.T) {
	t.Parallel()
	beginning, _, _ := strings.Cut(newReport("db", 1, 2).comment(hidePlanted), "  - ")
	require.Equal(t, strings.ReplaceAll(`### Plan of chain 'db'

**Resources that would be destroyed, replaced or forgotten: 1**

'''diff
- db0: destroy a.db in db
'''

- 'db0': [+1 ~0 -1](https://tfstate.example.com/ui/chain/plan?chain=db&instance=db0&run=4-abc)
`, "'", "`"), beginning)
}

func TestARefusalSaysHowToPlanAgain(t *testing.T) {
	t.Parallel()
	const command = "tfstate chain plan db --remote --pull 3 --ref 0123456789ab"
	r := newReport("db", 1, 1)
	require.NotContains(t, r.comment(hidePlanted), command)
	r.Instances[0].Refusal = "db/prod is paused"
	require.Contains(t, r.comment(hidePlanted), command)
}

func TestACommitHasNotSucceededWhileARepositoryCannotBeRead(t *testing.T) {
	t.Parallel()
	for reason, want := range map[string]forge.State{"Applied": forge.Success, api.SourceFailed: forge.Pending, api.SourceUnreachable: forge.Pending} {
		instance := api.Chain{Phase: api.PhaseSucceeded, Following: &api.Following{}, Conditions: []api.Condition{{Type: api.Ready, Reason: reason}}}
		require.Equal(t, want, outcomeOf(instance).State, reason)
	}
}

func TestOthersTextStaysTextAndIsMasked(t *testing.T) {
	t.Parallel()
	for _, word := range []string{
		"EVIL @ann #1 planted", "`EVIL", "EVIL```\n```\n# EVIL\n/merge", "</details><img src=EVIL>", "[EVIL](https://example.com)", "EVIL``` `` `",
	} {
		r := newReport(word, 2, 2)
		r.Merged = true
		r.Problem = word
		comment := r.comment(hidePlanted)
		require.Contains(t, comment, "EVIL")
		require.NotContains(t, outsideCode(t, comment), "EVIL", word)
		require.NotContains(t, comment, "@ann")
		require.NotContains(t, comment, " planted")
		require.NotContains(t, comment, "\n/merge")
	}
}

func TestALongCommentIsCutWithALink(t *testing.T) {
	t.Parallel()
	for _, size := range []struct{ instances, resources int }{{1, 1000}, {7, 1000}, {256, 30}} {
		r := newReport("EVIL"+strings.Repeat("`é", 30), size.instances, size.resources)
		comment := r.comment(hidePlanted)
		require.Less(t, len(comment), forge.MaxComment-100)
		require.Contains(t, comment, "the rest")
		outside := outsideCode(t, comment)
		require.NotContains(t, outside, "EVIL")
		require.Contains(t, outside, "Secrets are masked", "a block was left open")
		require.Contains(t, comment, "](https://tfstate.example.com/ui/chain")
		require.LessOrEqual(t, len([]rune(r.status().Description)), 140)
	}
}

func TestNothingIsSaidOfWhatIsDestroyedUntilThatIsKnown(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		plan  api.Plan
		state forge.State
		known bool
	}{
		{api.Plan{Run: api.Run{Result: api.RunSucceeded}}, forge.Success, true},
		{api.Plan{Run: api.Run{Result: api.RunDenied}}, forge.Failure, true},
		{api.Plan{Run: api.Run{Result: api.RunSucceeded}, Waiting: []api.ModuleResult{{Name: "app"}}}, forge.Success, false},
		{api.Plan{Run: api.Run{Result: api.RunQueued}}, forge.Pending, false},
		{api.Plan{Run: api.Run{Result: api.RunFailed}}, forge.Failure, false},
	} {
		r := newReport("db", 1, 1)
		r.plans["db0"] = test.plan
		require.Equal(t, test.state, r.status().State)
		require.Equal(t, test.known, strings.Contains(r.comment(hidePlanted), "Nothing would be destroyed"), test.plan.Run.Result)
	}
}

func TestStoredFormat(t *testing.T) {
	t.Parallel()
	const stored = `{"chain":"c","number":1,"repo":"r","url":"u","head":"h","of_merge":true,"fork":true,"unasked":true,"problem":"p",` +
		`"instances":[{"name":"i","run":"r","refusal":"f","note":"n","after":{"state":"success","text":"t","commit":"c","run":"r","to_approve":true}}],` +
		`"again":true,"merged":true,"merged_as":"m","landed":"l","not_landed":"n","posted_comment":"c","posted_status":"s","settled":true}`
	var rec record
	require.NoError(t, json.Unmarshal([]byte(stored), &rec))
	written, err := json.Marshal(rec)
	require.NoError(t, err)
	require.Equal(t, stored, string(written))
	require.Equal(t, "pull/c/1", rec.key())
}
