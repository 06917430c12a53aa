package chain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

const platform = `apiVersion: tfstate/v1
name: platform
vars: {size: 1, region: north}
env: {TOKEN: {from: "cloud/${instance}"}, LEVEL: info}
reads: ["shared/${instance}"]
instances:
  stage: {}
  prod:
    vars: {size: 3}
    env: {LEVEL: warn}
    ref: v1
    approval: manual
    modules:
      db: {args: {replicas: 2}, hooks: {afterApply: ./page.sh}}
      app: {args: {host: fixed}}
modules:
  - name: db
    repo: https://git.example.com/db.git
    path: envs/${instance}
    args: {replicas: 1, disk: 10}
    varFiles: ["${instance}.tfvars"]
    state: ${instance}/db
    hooks: {beforePlan: ./login.sh}
  - name: app
    repo: https://git.example.com/app.git
    ref: release-${instance}
    env: {LEVEL: debug}
    inputs: {host: db.host}
`

// describe returns what a chain says, as lines of NAME = VALUE.
func describe(chain *Chain) (lines []string) {
	for _, one := range (Spec{Chain: chain}).settings() {
		lines = append(lines, one.String()+" = "+one.value)
	}
	return lines
}

func TestAnInstanceIsLaidOverTheFile(t *testing.T) {
	t.Parallel()
	chains, err := parse(platform)
	require.NoError(t, err)
	require.Len(t, chains, 2)
	stage, prod := chains[0], chains[1]
	require.Equal(t, "platform/stage", stage.String())
	require.Empty(t, append(stage.Warnings, prod.Warnings...))

	require.Subset(t, describe(stage), []string{
		"approval = auto", "vars.size = 1", "reads = shared/stage",
		"module db = https://git.example.com/db.git envs/stage", "module db args.replicas = 1",
		`module db env.LEVEL = "info"`, "module db env.TOKEN = the secret cloud/stage",
		"module app ref = release-stage", "module app inputs.host = db.host",
	})
	require.Empty(t, stage.Module("db").Ref)
	require.Equal(t, Hooks{BeforePlan: {"./login.sh"}}, stage.Module("db").Hooks)

	require.Subset(t, describe(prod), []string{
		"approval = manual", "vars.size = 3", `vars.region = "north"`,
		"module db ref = v1", "module db args.replicas = 2", "module db args.disk = 10",
		"module db varFiles = prod.tfvars", "module db state = prod/db",
		"module db hooks.beforePlan = ./login.sh", "module db hooks.afterApply = ./page.sh",
		`module db env.LEVEL = "warn"`, "module db env.TOKEN = the secret cloud/prod",
		"module app ref = release-prod", `module app env.LEVEL = "debug"`, `module app args.host = "fixed"`,
	})
	require.Empty(t, prod.Module("app").Inputs, "the instance's arg takes the place of the input")
}

func TestAWorkspaceComesFromTheModuleTheInstanceOrTheChain(t *testing.T) {
	t.Parallel()
	chains, err := parse(head + `- {name: a, path: a}
- {name: b, path: b, workspace: default}
workspace: app-${instance}
instances: {stage: {}, prod: {workspace: live}}`)
	require.NoError(t, err)
	require.Subset(t, describe(chains[0]), []string{"module a workspace = app-stage", "module b workspace = default"})
	require.Subset(t, describe(chains[1]), []string{"module a workspace = live", "module b workspace = default"})

	for _, text := range []string{"- {name: a, path: a, workspace: w}", "- {name: a, path: a}\nworkspace: w"} {
		chains, err = parse(head + text)
		require.NoError(t, err)
		require.True(t, chains[0].NeedsNewRelease)
	}
}

func TestAnInstanceMustBeListed(t *testing.T) {
	t.Parallel()
	file := File{Path: "f.yaml", Text: []byte(platform)}
	chains, err := file.Parse(Naming{Instance: "prod"})
	require.NoError(t, err)
	require.Len(t, chains, 1)
	require.Equal(t, []string{"stage", "prod"}, chains[0].Instances)

	_, err = file.Parse(Naming{Instance: "Prod"})
	require.ErrorContains(t, err, `f.yaml:6: the file lists no instance "Prod"`)
	require.Contains(t, problem.HintOf(err), "did you mean prod?")

	submission := api.Submission{Text: platform}
	_, err = FromSubmission(api.InstanceID{Chain: "platform", Instance: "test"}, submission)
	require.ErrorContains(t, err, `lists no instance "test"`)
	submitted, err := FromSubmission(chains[0].InstanceID, submission)
	require.NoError(t, err)
	require.Equal(t, describe(chains[0]), describe(submitted))
}

func TestMistakesOfInstancesAndStates(t *testing.T) {
	t.Parallel()
	const one = head + "- {name: a, path: a}\n"
	for _, test := range []struct{ text, want string }{
		{one + "instances: {}", "f.yaml:5: instances lists from 1 to 256"},
		{one + "workspace: acme/app", `f.yaml:5: a workspace cannot be named "acme/app"`},
		{one + "workspace: ${instance}", "is not replaced"},
		{one + "instances: [stage, prod]", "f.yaml:5: "},
		{one + "instances: {a/b: {}}", `an instance cannot be named "a/b"`},
		{one + "instances: {p: {name: d}}", `unknown key "name" in instance p`},
		{one + "instances: {p: {modules: [{name: a}]}}", "modules takes `NAME: {…}`"},
		{one + "instances: {p: {modules: {b: {}}}}", `there is no module named "b"`},
		{one + "instances: {p: {modules: {a: {name: b}}}}", "cannot change a module's name"},
		{one + "instances:\n  p: {}\n  q: {modules: {a: {needs: [x]}}}", `f.yaml:7: there is no module named "x"`},
		{head + "- {name: a, path: a, state: s}\ninstances: {p: {}, q: {}}", "c/p and c/q would both have the state s"},
		{head + "- {name: a, path: a, state: s}\n- {name: b, path: b, state: s}", "modules a and b both have the state s"},
		{head + "- {name: a, path: a, state: s, backend: own}", "so it takes no state"},
		{head + "- {name: a, path: a, state: chains/d/default/a}", "among the names that modules have"},
		{head + "- {name: a, path: a, state: secrets/key}", "f.yaml:4: "},
		{head + "- {name: a, path: a, state: 'prod/*'}", "no grant can name that state alone"},
		{head + "- {name: a, path: a, state: '${instance}/a'}", `"${instance}/a" is not replaced`},
		{head + "- {name: a, path: a, varFiles: ['${env}.tfvars']}\ninstances: {p: {}}", `"${env}.tfvars" is not replaced`},
		{head + "- {name: a, path: a, varFiles: [/etc/a.tfvars]}", "relative to the module's folder"},
		{one + "- {name: b, path: b, renamedFrom: a}", "which is still in the file"},
		{head + "- {name: a, path: a, renamedFrom: x}\n- {name: b, path: b, renamedFrom: x}", "both renamed from x"},
		{head + "- {name: a, path: a, hooks: {beforeplan: x}}", `unknown key "beforeplan" in hooks`},
		{head + "- {name: a, path: a, hooks: {beforePlan: ' '}}", "beforePlan takes a command"},
		{head + "- {name: a, path: a, hooks: {onFailure: [" + strings.Repeat("x, ", 33) + "]}}", "a list of up to 32"},
		{one + "env: {TF_DATA_DIR: x}", "tfstate sets TF_DATA_DIR itself"},
	} {
		_, err := parse(test.text)
		require.ErrorContains(t, err, test.want, test.text)
	}
}

func TestWarningsOfWhatHasNoEffect(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"- {name: a, path: a, args: {env: '${instance}'}}\ninstances: {p: {}}": "${instance} is not replaced in the value of env",
		"- {name: a, path: a}\ninstances: {p: {ref: v1}}":                      "the ref of instance p has no effect",
		"- {name: a, path: a, arguments: {replace: random_id.a}}":              "replaces that resource at every apply",
	} {
		require.Contains(t, strings.Join(mustParse(t, head+text).Warnings, "\n"), want)
	}
}

func TestAFileOfTheFirstReleaseMeansWhatItMeant(t *testing.T) {
	t.Parallel()
	chain := mustParse(t, head+`
- {name: a, path: "${instance}", arguments: {var-file: "${instance}.tfvars"}}
- {name: a.b, path: b}
- {name: c, path: c, inputs: {x: a.b, y: a.b.c}}`)
	require.False(t, chain.NeedsNewRelease)
	require.Equal(t, "${instance}", chain.Module("a").Path)
	require.Equal(t, []string{"-var-file=${instance}.tfvars"}, chain.Module("a").PlanArguments)
	inputs := chain.Module("c").Inputs
	require.Equal(t, Output{Module: "a", Name: "b"}, inputs[0].From)
	require.Equal(t, Output{Module: "a.b", Name: "c"}, inputs[1].From)

	foreign := mustParse(t, "version: 1\nmodules:\n- state:\n  repo: git.example.com/a.git\n- hooks:\n  repo: git.example.com/b.git")
	require.Equal(t, []string{"state", "hooks"}, foreign.Names())
}

func TestEveryNewKeyNeedsTheNewRelease(t *testing.T) {
	t.Parallel()
	for _, rest := range []string{
		"}\ninstances: {p: {}}", "}\nenv: {A: b}", ", state: s}", ", varFiles: [a.tfvars]}", ", renamedFrom: x}",
		", hooks: {afterPlan: x}}", ", inputs: {v: a}}", ", inputs: {v: a.b.c}}", ", inputs: {v: 'a.b[0]'}}",
	} {
		require.True(t, mustParse(t, head+"- {name: a, path: a}\n- {name: b, path: b"+rest).NeedsNewRelease, rest)
	}
}

func TestModulesOfAFollowedFileAreInItsRepository(t *testing.T) {
	t.Parallel()
	const repo = "https://git.example.com/infra.git"
	text := head + `- {name: a, path: ../a}
- {name: b, path: b, ref: v2}
- {name: c, repo: "https://git.example.com/other.git", ref: main}
instances: {stage: {}, prod: {ref: v1}}`
	inGit := &api.GitFile{Repo: repo, Ref: "main", File: "chains/c.yaml", Credentials: "login"}
	chains, err := File{Path: inGit.File, Text: []byte(text), Git: inGit}.Parse(Naming{})
	require.NoError(t, err)
	var got []string
	for _, m := range slices.Concat(chains[0].Modules, chains[1].Modules[:1]) {
		got = append(got, fmt.Sprint(m.Repo == repo, " ", m.Path, " ", m.Ref, " ", m.Credentials, " ", m.WithFile))
	}
	require.Equal(t, []string{"true a main login true", "true chains/b v2 login false", "false . main  false", "true a v1 login false"}, got)
}
