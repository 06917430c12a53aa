package compatibility

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
)

// mirrored is for one platform, so that it is the same wherever the tests run.
var mirrored = func() api.ArchiveID {
	id := origintest.Provider("some", "1.0.0")
	id.Platform = "linux_amd64"
	return id
}()

// writeMirrorFiles writes the module net, and the folder providers with the archive mirrored.
func writeMirrorFiles(project *harness.Project) *harness.Project {
	return project.Write(
		"net/main.tf", `variable "cidr" { description = "The range." }`,
		"providers/"+mirrored.Name+"/"+mirrored.FileName(), string(origintest.Zip(project.TB, mirrored, nil)))
}

// writeFormat stores one of everything, under two generations of the key.
func writeFormat(t *testing.T, folder string) {
	require.NoError(t, os.Mkdir(folder, 0o755), "a format's folder is written once")
	offsite := t.TempDir()
	member := harness.NewSingleMember(t, append(keepForever, harness.OffsiteTo("file://"+offsite))...)
	key := harness.NewKeyFile(t)
	member.Args = append(member.Args, "--key-file", key)
	harness.StartAll(member)
	member.OK("cluster", "init")
	answers := storedAnswers{
		Token: member.CreateToken("ci", "write:*"), JSON: map[string]json.RawMessage{}, Digests: map[string]string{},
	}
	client := member.Client(answers.Token)
	estate := fixture.NewEstate(1, 200_000)
	client.Want(200, "POST", "/states/app", estate.Bytes())
	client.Want(200, "POST", "/states/encrypted", fixture.Encrypted("E", 1, "sealed"))
	client.Want(200, "POST", "/states/deleted", fixture.Small("D", 1, "gone"))
	client.Want(200, "DELETE", "/states/deleted", nil)
	member.OK("secret", "ensure", "db/password")
	for _, step := range []string{"add", "activate", "retire"} {
		member.OK("key", step, "--yes")
	}
	estate.Edit()
	client.Want(200, "POST", "/states/app", estate.Bytes())
	member.OK("state", "rollback", "app", "--version", "1", "--yes")
	client.Want(409, "POST", "/states/encrypted", fixture.Small("other", 1, "refused"))
	client.Want(200, "LOCK", "/states/encrypted", harness.LockJSON("held"))

	project := member.ProjectWithWorker().Write("m/main.tf",
		"variable \"password\" { sensitive = true }\noutput \"id\" { value = terraform_data.it.id }\n"+harness.Resource("it"),
		"chain.yaml", "apiVersion: tfstate/v1\nname: applied\nengine: tofu\nmodules: [{name: m, path: m, secrets: {password: {}}}]\n")
	project.Apply()
	project.Write("policy/p.rego", "package main\nwarn contains data.note if true\n", "policy/data.yaml", "note: it was checked\n")
	project.OK("policy", "put", "notes", "policy")
	project.Write("chain.yaml", "apiVersion: tfstate/v1\nname: submitted\nengine: tofu\napproval: manual\nprotected: true\nselfApproval: false\n"+
		"modules: [{name: m, path: m, secrets: {password: {}}}]\n")
	project.OK("chain", "submit", ".")
	project.Instance(member.API(member.AdminToken()), "submitted").WaitForNewPlan("")

	client.Want(200, "POST", "/states/former", fixture.Small("M", 1, "moved"))
	member.OK("state", "mv", "former", "acme/net", "--yes")
	writeMirrorFiles(project)
	project.OK("mirror", "add", "--dir", "providers")
	project.OK("mirror", "export", filepath.Join(folder, "mirror.zip"))
	project.OK("module", "publish", "net", "acme/net/any", "1.0.0")
	lastChange := time.Now()
	member.OK("workspace", "set", "acme/net", "--execution", "remote", "--var", "size=1", "--env", "PASSWORD=from:db/password")

	for _, args := range []string{"state history app", "state history encrypted", "state list --deleted",
		"state list app", "state diff app 1 2",
		"token list", "secret list", "audit --target app --action state.write", "chain output applied", "policy list", "chain runs applied",
		"state history acme/net", "workspace show acme/net", "module list", "chain get submitted"} {
		answers.JSON[args] = json.RawMessage(member.OK(append(strings.Fields(args), "--json")...))
	}
	for _, args := range []string{"state pull app --version 1", "state pull app --version 2", "state pull app",
		"state pull encrypted", "state pull encrypted --version 2",
		"state pull deleted --version 1", "state pull chains/applied/default/m", "secret get db/password"} {
		answers.Digests[args] = digestOf(member.OK(strings.Fields(args)...))
	}
	member.OK("backup", "save", filepath.Join(folder, "saved.backup"))
	member.WaitCopied(lastChange, "file://"+offsite, "--key-file", key)
	member.Stop()
	runTar(t, "-czf", filepath.Join(folder, "offsite.tar.gz"), "-C", offsite, "--owner=0", "--group=0", ".")
	runTar(t, "-czf", filepath.Join(folder, "data.tar.gz"), "-C", member.Home, "--exclude=backups", "--exclude=endpoint.json",
		"--owner=0", "--group=0", "data")
	text, err := json.MarshalIndent(answers, "", "  ")
	require.NoError(t, err)
	harness.WriteFile(t, filepath.Join(folder, "answers.json"), append(text, '\n'))
	harness.WriteFile(t, filepath.Join(folder, "cluster.key"), harness.ReadFile(t, key))
}
