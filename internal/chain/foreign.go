package chain

import (
	"cmp"
	"regexp"
	"strings"
)

// This file reads what was written for other tools.

func (d decoder) terrachain(c *Chain, doc Value) {
	c.Foreign = true
	known := d.chainKeys(c)
	known["version"], known["kind"] = ignore, ignore
	known["metadata"] = func(f Field) { c.Chain = cmp.Or(c.Chain, f.Value.get("name").text) }
	d.object("the chain", doc, known)
}

// unwrap takes a module's name from the older shape, `- NAME:`, whose keys stand under the name or beside it.
func unwrap(m *Module, item Value, known keys) Value {
	if len(item.fields) == 0 || item.get("name").kind == scalar {
		return item
	}
	switch first := item.fields[0]; {
	case len(item.fields) == 1 && first.Value.kind == mapping:
		m.Name = first.Name
		return first.Value
	case first.Value.kind == null && known[first.Name] == nil:
		m.Name, item.fields = first.Name, item.fields[1:]
	}
	return item
}

var bareHost = regexp.MustCompile(`^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+/`)

func withScheme(repo string) string {
	switch {
	case strings.HasPrefix(repo, "/"):
		return "file://" + repo
	case bareHost.MatchString(repo):
		return "https://" + repo
	}
	return repo
}

func (d decoder) tfRun(c *Chain, doc Value) {
	m := &Module{Line: doc.line, needsLine: doc.line}
	c.Foreign, c.Modules, c.Policy.Release = true, []*Module{m}, true
	d.object("the TfRun", doc, keys{
		"apiVersion": ignore, "kind": ignore, "status": ignore,
		"metadata": func(f Field) { c.Chain, c.Instance = f.Value.get("name").text, f.Value.get("namespace").text },
		"spec":     func(f Field) { d.tfRunSpec(c, m, f.Value) },
	})
	if m.Name = c.Chain; m.Name == "" {
		d.Add(doc.get("metadata").line, mistake("the TfRun has no metadata.name"))
	}
	if from := doc.get("spec").get("source"); m.Repo == "" {
		d.Add(from.line, mistake("the TfRun has no spec.source.module"))
	} else {
		d.locate(c, m, from.line)
	}
}

// tfRunSpec also takes our own keys for the engine and for submitted chains, which a TfRun has no other way to say.
func (d decoder) tfRunSpec(c *Chain, m *Module, spec Value) {
	var token, host string
	known, ours := d.chainKeys(c), d.moduleKeys(m)
	for _, name := range []string{"apiVersion", "name", "modules"} {
		delete(known, name)
	}
	known["arguments"], known["env"] = ours["arguments"], ours["env"]
	known["vars"] = func(f Field) { m.Fallbacks = d.fields(f) }
	known["source"] = func(f Field) {
		d.object("source", f.Value, keys{"module": ours["repo"], "ref": ours["ref"], "path": ours["path"], "credentials": ours["credentials"], "hostKey": ours["hostKey"]})
	}
	known["forProvider"] = func(f Field) {
		d.object("forProvider", f.Value, keys{"credentialsSecretRef": func(f Field) {
			if f.Value.kind == mapping {
				f.Value = f.Value.get("name")
			}
			token = d.secretName(f)
		}})
	}
	known["backend"] = func(f Field) { host = d.tfRunBackend(m, f) }
	d.object("spec", spec, known)
	if token != "" {
		m.Env = append(m.Env, Env{Name: "TERRAFORM_TOKEN", From: token})
	}
	if token != "" && m.Cloud {
		// Terraform spells a host so that every shell takes it as a name.
		m.Env = append(m.Env, Env{Name: "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(cmp.Or(host, "app.terraform.io")), From: token})
	}
}

func (d decoder) tfRunBackend(m *Module, f Field) (host string) {
	for _, backend := range d.fields(f) {
		if backend.Name != "cloud" {
			d.Add(backend.Line, mistake("the backend %.80q is not supported", backend.Name).
				Hint("declare it in the module, or push its state with `tfstate state push` and take it out of this file"))
			continue
		}
		m.Backend, m.Cloud, host = BackendOwn, true, backend.Value.get("hostname").text
		export := func(name string) func(Field) {
			return func(f Field) { m.Env = append(m.Env, Env{Name: name, Value: d.text(f)}) }
		}
		d.object("backend.cloud", backend.Value, keys{
			"hostname": export("TF_CLOUD_HOSTNAME"), "organization": export("TF_CLOUD_ORGANIZATION"), "workspace": export("TF_WORKSPACE"),
		})
	}
	return host
}
