package chain

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/secret"
	"tfstate/internal/terraform/source/git"
)

// This file decodes one entry of a chain's modules.

// otherWordsForNeeds are keys that people know from other tools. They get a better hint than an unknown key does.
var otherWordsForNeeds = []string{"depends_on", "dependsOn", "dependencies"}

func (d decoder) module(chain *Chain, item Value) *Module {
	module := &Module{Line: item.line}
	known := d.moduleKeys(module)
	if chain.Foreign {
		module.Name, item = splitNameKey(item, known)
		known["vars"] = known["args"]
	} else {
		maps.Copy(known, d.nativeModuleKeys(chain, module))
	}
	for _, key := range otherWordsForNeeds {
		if value := item.get(key); value.kind != kindNull {
			d.Add(value.line, mistake("unknown key %q in a module", key).Hint("write needs"))
			item = item.without(key)
		}
	}
	d.object("a module", item, known)
	if module.Name == "" {
		d.Add(module.Line, mistake("the module has no name"))
	} else {
		d.Add(module.Line, api.CheckName("a module", module.Name))
	}
	d.besideFile(module)
	d.checkSource(chain, module, item.get("repo").line)
	d.warnOfPlaceholder(module.Args)
	return module
}

func (d decoder) moduleKeys(module *Module) keys {
	return keys{
		"name":        d.into(&module.Name),
		"repo":        d.expandedInto(&module.Repo),
		"ref":         d.expandedInto(&module.Ref),
		"path":        d.expandedInto(&module.Path),
		"hostKey":     d.into(&module.HostKey),
		"include":     func(f Field) { module.Include = d.expandAll(d.texts(f)) },
		"credentials": func(f Field) { module.Credentials = d.secretReference(f) },
		"backend":     func(f Field) { module.Backend = d.choice(f, BackendOwn, BackendReplace) },
		"args":        func(f Field) { module.Args = append(module.Args, d.fields(f)...) },
		"arguments":   func(f Field) { d.arguments(module, f) },
		"needs":       func(f Field) { d.needs(module, f) },
		"inputs":      func(f Field) { d.inputs(module, f) },
		"secrets": func(f Field) {
			for _, entry := range d.fields(f) {
				module.Secrets = append(module.Secrets, d.secret(entry))
			}
		},
		"env": func(f Field) { module.Env = d.environment(f) },
	}
}

// nativeModuleKeys are not for the files of other tools. There, such a word may be a module's name.
func (d decoder) nativeModuleKeys(chain *Chain, module *Module) keys {
	known := keys{
		"varFiles":  func(f Field) { module.VarFiles = d.varFiles(f) },
		"state":     func(f Field) { module.State = d.state(f) },
		"workspace": func(f Field) { module.Workspace = d.workspace(f) },
		"hooks":     func(f Field) { module.Hooks = d.hooks(f) },
		"renamedFrom": func(f Field) {
			module.RenamedFrom = strings.TrimSpace(d.text(f))
			d.Add(f.Line, api.CheckName("a module", module.RenamedFrom))
		},
	}
	for name, decode := range known {
		known[name] = func(f Field) {
			chain.NeedsNewRelease = true
			decode(f)
		}
	}
	return known
}

// MaxVarFiles limits the var-files of a module, and those of a command.
const MaxVarFiles = 64

func (d decoder) varFiles(f Field) []string {
	files := d.expandAll(d.texts(f))
	for _, file := range files {
		d.requireExpanded(f.Line, file)
		if file == "" || path.IsAbs(file) {
			d.Add(f.Line, mistake("each of varFiles is a path relative to the module's folder").Hint("--var-file takes any other"))
		}
	}
	if len(files) > MaxVarFiles {
		d.Add(f.Line, mistake("varFiles may have at most %d entries", MaxVarFiles))
	}
	return files
}

func (d decoder) needs(module *Module, f Field) {
	module.Needs = d.texts(f)
	module.needsLine = f.Line
	if f.Value.kind == kindNull {
		d.Add(f.Line, mistake("needs has no value").
			Hint("write `needs: []` for a module that follows none, or leave it out to follow the one above"))
	}
}

func (d decoder) inputs(module *Module, f Field) {
	for _, entry := range d.fields(f) {
		module.Inputs = append(module.Inputs, Input{Variable: entry.Name, Line: entry.Line, text: d.text(entry)})
	}
}

// checkSource checks where the module comes from, and brings its Repo, Ref and Path into their final form.
func (d decoder) checkSource(chain *Chain, module *Module, repoLine int) {
	if module.Repo == "" {
		switch {
		case module.Path == "":
			d.Add(module.Line, mistake("module %.100s has neither a path nor a repo", module.Name))
		case module.Ref != "" || module.Credentials != "" || module.HostKey != "":
			d.Add(module.Line, mistake("module %.100s has no repo, so it takes no ref, credentials or hostKey", module.Name))
		}
		return
	}
	repo, folder, ref := splitModuleSource(module.Repo)
	refTwice := ref != "" && module.Ref != ""
	pathTwice := folder != "" && module.Path != ""
	if refTwice || pathTwice {
		d.Add(repoLine, mistake("the ref or the path of module %.100s is given twice, once inside its repo", module.Name))
	}
	module.Repo = repo
	module.Ref = cmp.Or(module.Ref, ref)
	module.Path = cmp.Or(module.Path, folder, ".")
	if chain.Foreign {
		module.Repo = withScheme(module.Repo)
		module.Include = append(module.Include, "/") // the other tools clone the whole repository
	}
	d.Add(repoLine, git.CheckURL(module.Repo))
}

// splitModuleSource reads an address as Terraform writes a module's source: [git::]REPO[//FOLDER][?ref=REF&depth=N].
// Any other query stays in the repository's URL, whose check then refuses it.
func splitModuleSource(address string) (repo, folder, ref string) {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(address, "git::"), "?")
	// A plus sign is part of a tag's name, and no space.
	query, err := url.ParseQuery(strings.ReplaceAll(rawQuery, "+", "%2B"))
	ref = query.Get("ref")
	query.Del("ref")
	query.Del("depth") // it says only how much history to fetch
	repo, folder = splitFolder(address)
	if err != nil || len(query) > 0 {
		repo += "?" + rawQuery
	}
	return repo, folder, ref
}

func splitFolder(repo string) (withoutFolder, folder string) {
	afterScheme := 0
	if i := strings.Index(repo, "://"); i >= 0 {
		afterScheme = i + len("://")
	}
	i := strings.Index(repo[afterScheme:], "//")
	if i <= 0 {
		return repo, ""
	}
	end := afterScheme + i
	return repo[:end], repo[end+len("//"):]
}

// secret decodes an entry of secrets, which refers to a stored secret or else says how to generate one.
func (d decoder) secret(f Field) Secret {
	// The variable's name becomes part of the name of a generated secret, and so of a grant. It must not hold a pattern.
	if !hclsyntax.ValidIdentifier(f.Name) || len(f.Name) > api.MaxChainName {
		d.Add(f.Line, mistake("%.120q cannot name a variable that gets a secret", f.Name))
	}
	if f.Value.kind == kindScalar || f.Value.get("from").kind != kindNull {
		return Secret{Variable: f.Name, Name: d.secretReference(f), Line: f.Line}
	}
	var recipe api.Recipe
	d.object("secret "+f.Name, f.Value, keys{
		"from":     func(f Field) { d.secretName(f) }, // it has no value if it gets here, and this reports that
		"alphabet": func(f Field) { recipe.Alphabet = d.text(f) },
		"prefix":   func(f Field) { recipe.Prefix = d.text(f) },
		"length": func(f Field) {
			recipe.Length, _ = strconv.Atoi(d.text(f))
			if recipe.Length == 0 {
				recipe.Length = -1 // CheckRecipe refuses this, whereas 0 would stand for the default
			}
		},
	})
	d.Add(f.Line, secret.CheckRecipe(recipe))
	return Secret{Variable: f.Name, Recipe: &recipe, Line: f.Line}
}

var envName = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_.-]{0,254}$`)

// MaxEnv limits the value of an environment variable. Linux takes no more than 128 KiB.
const MaxEnv = 127 << 10

func (d decoder) environment(f Field) (all []Env) {
	for _, entry := range d.fields(f) {
		all = append(all, d.env(entry))
	}
	d.warnOfPlaceholder(f.Value.fields)
	return all
}

func (d decoder) env(f Field) Env {
	env := Env{Name: f.Name, Value: f.Value.text}
	d.Add(f.Line, CheckEnv(env.Name, env.Value))
	if f.Value.isCollection() {
		env.From = d.secretReference(f)
	}
	return env
}

// IsEnvName reports whether a variable of the environment can have this name.
func IsEnvName(name string) bool { return envName().MatchString(name) }

// CheckEnv fails unless a module can be given this variable of the environment.
func CheckEnv(name, value string) error {
	switch {
	case !IsEnvName(name):
		return mistake("%.80q cannot name a variable of the environment", name)
	case name == "TF_DATA_DIR" || name == "TF_PLUGIN_CACHE_DIR":
		return mistake("tfstate sets %s itself", name)
	case len(value) > MaxEnv || strings.Contains(value, "\x00"):
		return mistake("%s may have up to %d KiB of text", name, MaxEnv>>10)
	}
	return nil
}

var (
	// planFlags are the flags that a module may pass. Others would move the state, or apply something else than was planned.
	planFlags = []string{"compact-warnings", "lock-timeout", "parallelism", "refresh", "replace", "target", "var-file"}
	// applyFlags are those of them that are also passed to the apply of the saved plan.
	applyFlags = []string{"compact-warnings", "lock-timeout", "parallelism"}
	// impliedFlags ask for what every run does anyway, so they are accepted and not passed on.
	impliedFlags = []string{"auto-approve", "auto-approve=true", "input=false", "lock", "lock=true", "no-color", "no-color=true"}
)

// arguments takes a mapping of flags to values, or a list of flags as they are typed.
func (d decoder) arguments(module *Module, f Field) {
	if f.Value.kind != kindMapping {
		for _, flag := range d.texts(f) {
			d.addFlag(module, f.Line, flag)
		}
		return
	}
	for _, entry := range f.Value.fields {
		if entry.Value.kind == kindNull {
			d.addFlag(module, entry.Line, entry.Name)
		}
		for _, value := range d.texts(entry) {
			d.addFlag(module, entry.Line, strings.TrimSuffix(entry.Name+"="+value, "="))
		}
	}
}

// addFlag takes NAME or NAME=VALUE, with or without leading dashes.
func (d decoder) addFlag(module *Module, line int, flag string) {
	flag = strings.TrimLeft(flag, "-")
	name, _, _ := strings.Cut(flag, "=")
	switch name {
	case "var-file":
		flag = d.expand(flag)
	case "replace":
		d.Warn(line, "`arguments` replaces that resource at every apply; to replace it once, take this out and give --replace MODULE:ADDRESS")
	}
	switch {
	case slices.Contains(planFlags, name):
		module.PlanArguments = append(module.PlanArguments, "-"+flag)
		if slices.Contains(applyFlags, name) {
			module.ApplyArguments = append(module.ApplyArguments, "-"+flag)
		}
	case !slices.Contains(impliedFlags, flag):
		d.Add(line, mistake("the argument %.80q is not supported", name).Hint("%s", Suggest(name, planFlags, "these are")))
	}
}
