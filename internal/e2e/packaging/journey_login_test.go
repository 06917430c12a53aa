//go:build dist && linux

package packaging

const (
	colleaguePage = "guide/colleague.md"
	remotePage    = "guide/remote-runs.md"
)

// logInAs gives a person a token with these flags, and a home on the laptop, and has them log in there.
func (j *journey) logInAs(name, grants string) terminal {
	machine := j.hosts[0]
	names := []string{"bob", name, "127.0.0.1", "10.0.0.1"}
	printed := machine.admin().with(names...).with("--grant 'write:prod/*'", grants,
		"https://127.0.0.1:14443", "https://10.0.0.1:14443…").follow(colleaguePage, "token create bob")
	j.laptop.put(name+"/"+name+".token", machine.get(name+".token"))

	person := j.laptop.terminal().with(names...).after("export HOME=~/" + name + "; cd; unset TF_CLI_ARGS_apply")
	fingerprint := find(j.t, `--ca-fingerprint (\w+)`, printed)
	person.with("FINGERPRINT", fingerprint).follow(colleaguePage, "tfstate login")
	return person.after(commandOf(j.t, colleaguePage, "SSL_CERT_DIR").Script)
}

func (j *journey) logIn() {
	j.ann = j.logInAs("ann", "--grant 'admin:*'")
	remoteGrants := find(j.t, `token create bob (.*)`, commandOf(j.t, remotePage, "token create bob").Script)
	j.bob = j.logInAs("bob", "--grant 'write:prod/*' "+remoteGrants)

	j.bob.with("write:prod/*", "write:prod/*\n…").follow(colleaguePage, "whoami")
	j.bob.save(colleaguePage, `backend "http"`, "app/main.tf")
	app := j.bob.after("cd app")
	app.follow(colleaguePage, "-- terraform init")
	app.follow(colleaguePage, "-- terraform apply")
}

// runRemotely has Bob run, since the worker inside a member would not take his runs. That of the package does.
func (j *journey) runRemotely() {
	j.ann.follow(remotePage, "secret set")
	j.ann.follow(remotePage, "workspace set")
	j.bob.save(remotePage, "cloud {", "web/main.tf")
	web := j.bob.after("cd web").with("approved by me", "approved by bob")
	for _, words := range []string{"terraform init", "apply -auto-approve", "-out bigger", "apply bigger", "workspace runs"} {
		web.follow(remotePage, words)
	}
}
