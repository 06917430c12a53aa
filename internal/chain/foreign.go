package chain

import (
	"cmp"
	"strings"

	"tfstate/internal/host/lazyregexp"
)

// This file decodes what was written for other tools: the files of terrachain, and manifests of the kind TfRun.

func isTerrachain(doc Value) bool {
	version := doc.get("apiVersion")
	if version.kind == kindNull {
		return doc.get("version").kind == kindScalar
	}
	return strings.HasPrefix(version.text, "combinator.ml/")
}

func (d decoder) terrachain(chain *Chain, doc Value) {
	chain.Foreign = true
	chain.Terrachain = true
	known := d.chainKeys(chain)
	known["version"] = ignore
	known["kind"] = ignore
	known["metadata"] = func(f Field) { chain.Chain = cmp.Or(chain.Chain, f.Value.get("name").text) }
	d.object("the chain", doc, known)
}

// splitNameKey reads terrachain's older shape of a module, `- NAME:`, whose keys stand under the name or beside it.
// It returns the name and the mapping with the keys. For any other shape it returns no name, and item as it is.
func splitNameKey(item Value, known keys) (string, Value) {
	if len(item.fields) == 0 || item.get("name").kind == kindScalar {
		return "", item
	}
	first := item.fields[0]
	switch {
	case len(item.fields) == 1 && first.Value.kind == kindMapping:
		return first.Name, first.Value
	case first.Value.kind == kindNull && known[first.Name] == nil:
		item.fields = item.fields[1:]
		return first.Name, item
	}
	return "", item
}

var bareHost = lazyregexp.New(`^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+/`)

// withScheme completes a repository's address, which the other tools also take without a scheme.
func withScheme(repo string) string {
	switch {
	case strings.HasPrefix(repo, "/"):
		return "file://" + repo
	case bareHost().MatchString(repo):
		return "https://" + repo
	}
	return repo
}

// tfRun decodes a TfRun as a chain of one module. Its namespace is the instance.
func (d decoder) tfRun(chain *Chain, doc Value) {
	module := &Module{Line: doc.line, needsLine: doc.line}
	chain.Foreign = true
	chain.Modules = []*Module{module}
	chain.Policy.DropIfDestroyFails = true
	d.object("the TfRun", doc, keys{
		"apiVersion": ignore,
		"kind":       ignore,
		"status":     ignore,
		"metadata": func(f Field) {
			chain.Chain = f.Value.get("name").text
			chain.Instance = f.Value.get("namespace").text
		},
		"spec": func(f Field) { d.tfRunSpec(chain, module, f.Value) },
	})
	module.Name = chain.Chain
	if module.Name == "" {
		d.Add(doc.get("metadata").line, mistake("the TfRun has no metadata.name"))
	}
	sourceLine := doc.get("spec").get("source").line
	if module.Repo == "" {
		d.Add(sourceLine, mistake("the TfRun has no spec.source.module"))
		return
	}
	d.checkSource(chain, module, sourceLine)
}

// tfRunSpec also takes tfstate's own keys for the engine and the policy, since a TfRun has no other way to say those.
func (d decoder) tfRunSpec(chain *Chain, module *Module, spec Value) {
	var tokenSecret, cloudHost string
	known := d.chainKeys(chain)
	for _, name := range []string{"apiVersion", "name", "modules"} {
		delete(known, name)
	}
	ofModule := d.moduleKeys(module)
	known["arguments"] = ofModule["arguments"]
	known["env"] = ofModule["env"]
	known["vars"] = func(f Field) { module.Fallbacks = d.fields(f) }
	known["source"] = func(f Field) {
		d.object("source", f.Value, keys{
			"module":      ofModule["repo"],
			"ref":         ofModule["ref"],
			"path":        ofModule["path"],
			"credentials": ofModule["credentials"],
			"hostKey":     ofModule["hostKey"],
		})
	}
	known["forProvider"] = func(f Field) { tokenSecret = d.tfRunTokenSecret(f) }
	known["backend"] = func(f Field) { cloudHost = d.tfRunBackend(module, f) }
	d.object("spec", spec, known)

	if tokenSecret == "" {
		return
	}
	module.Env = append(module.Env, Env{Name: "TERRAFORM_TOKEN", From: tokenSecret})
	if module.Cloud {
		module.Env = append(module.Env, Env{Name: tokenVariable(cmp.Or(cloudHost, "app.terraform.io")), From: tokenSecret})
	}
}

// tokenVariable is the environment variable in which Terraform looks for a host's token.
func tokenVariable(host string) string {
	return "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(host)
}

// tfRunTokenSecret returns the name of the secret in forProvider, which is written as NAME or as {name: NAME}.
func (d decoder) tfRunTokenSecret(forProvider Field) string {
	var name string
	d.object("forProvider", forProvider.Value, keys{"credentialsSecretRef": func(f Field) {
		if f.Value.kind == kindMapping {
			f.Value = f.Value.get("name")
		}
		name = d.secretName(f)
	}})
	return name
}

// tfRunBackend turns the settings of a cloud backend into the module's environment, and returns its hostname.
func (d decoder) tfRunBackend(module *Module, f Field) (host string) {
	export := func(name string) func(Field) {
		return func(f Field) { module.Env = append(module.Env, Env{Name: name, Value: d.text(f)}) }
	}
	for _, backend := range d.fields(f) {
		if backend.Name != "cloud" {
			d.Add(backend.Line, mistake("the backend %.80q is not supported", backend.Name).
				Hint("declare it in the module, or push its state with `tfstate state push` and take it out of this file"))
			continue
		}
		module.Backend = BackendOwn
		module.Cloud = true
		host = backend.Value.get("hostname").text
		d.object("backend.cloud", backend.Value, keys{
			"hostname":     export("TF_CLOUD_HOSTNAME"),
			"organization": export("TF_CLOUD_ORGANIZATION"),
			"workspace":    export("TF_WORKSPACE"),
		})
	}
	return host
}
