package tfconfig

import (
	"bytes"
	"fmt"
	"hash"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/terraform/source"
)

// reader fills a Config from a root module and the local modules that it calls.
type reader struct {
	config  *Config
	files   []source.File
	rootDir string
	engine  string
	digest  hash.Hash       // becomes Config.InitDigest
	seen    map[string]bool // the folders of the modules that have been read
}

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"},
	{Type: "language"},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "output", LabelNames: []string{"name"}},
	{Type: "provider", LabelNames: []string{"name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "resource", LabelNames: []string{"type", "name"}},
	{Type: "data", LabelNames: []string{"type", "name"}},
	{Type: "ephemeral", LabelNames: []string{"type", "name"}},
	{Type: "check", LabelNames: []string{"name"}},
}}

func (r *reader) inRootModule(file source.File) bool { return path.Dir(file.Path) == r.rootDir }

func (r *reader) readModule(dir string) {
	if r.seen[dir] {
		return
	}
	r.seen[dir] = true
	for _, file := range configFiles(r.files, dir, r.engine) {
		r.readFile(file)
	}
}

func (r *reader) readFile(file source.File) {
	body, unread := parse(file)
	if r.inRootModule(file) {
		r.config.LastFile = max(r.config.LastFile, path.Base(file.Path))
	}
	if bytes.Contains(file.Data, []byte("abspath(")) || bytes.Contains(file.Data, []byte("path.cwd")) {
		r.config.KnowsItsPath = true
	}
	if r.config.Workspace == "" {
		r.config.Workspace = findWorkspace(file, body)
	}
	for _, block := range content(body, fileSchema).Blocks {
		r.readBlock(file, block)
	}
	if unread != nil {
		r.assumeTheWorst(*unread)
	}
}

// backendText matches the beginning of a backend or cloud block in HCL or JSON, and captures its type.
var backendText = lazyregexp.New(`(?m)^\s*backend\s+"?(\w+)|"backend"\s*:\s*\{\s*"(\w+)"|^\s*(cloud)\s*\{|"(cloud)"\s*:\s*\{`)

// assumeTheWorst is for a configuration file that may hold anything.
// Above all, a backend must not be missed, or the module would start from an empty state.
func (r *reader) assumeTheWorst(unread Unread) {
	r.config.Unread = append(r.config.Unread, unread)
	r.config.Manages = true
	r.digest.Write(unread.Data)
	if r.config.Backend != nil || !r.inRootModule(unread.File) {
		return
	}
	if match := backendText().FindSubmatch(unread.Data); match != nil {
		r.config.Backend = &Backend{Type: string(bytes.Join(match[1:], nil)), Where: unread.Path}
	}
}

func (r *reader) readBlock(file source.File, block *hcl.Block) {
	switch block.Type {
	case "terraform":
		r.readSettings(file, block)
		r.readRequiredVersion(file, block)
	case "language":
		r.readLanguage(file, block)
	case "module":
		r.readModuleCall(file, block)
	case "check":
		for _, data := range content(block.Body, fileSchema).Blocks {
			r.readRemoteState(file, data)
		}
	case "variable":
		if r.inRootModule(file) {
			r.readVariable(block)
		}
	case "output":
		if r.inRootModule(file) {
			r.readOutput(block)
		}
	default:
		r.readProviderUse(block)
		r.readRemoteState(file, block)
	}
}

// readOutput reads a declaration, or an override of one.
func (r *reader) readOutput(block *hcl.Block) {
	name := block.Labels[0]
	attrs := attributes(block.Body, "sensitive", "description")
	r.config.Outputs[name] = boolOr(attrs["sensitive"], r.config.Outputs[name])
	if description := constantString(attrs["description"]); description != "" {
		r.config.OutputDescriptions[name] = description
	}
}

// readProviderUse reads a provider, resource, data or ephemeral block. Its first label begins with the provider's type.
func (r *reader) readProviderUse(block *hcl.Block) {
	if block.Type == "resource" {
		r.config.Manages = true
	}
	if len(content(block.Body, provisionerSchema).Blocks) > 0 {
		r.config.hasProvisioner = true
	}
	provider, _, _ := strings.Cut(block.Labels[0], "_")
	r.addProvider(provider)
}

var provisionerSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provisioner", LabelNames: []string{"type"}}}}

// clusterAddress matches the paths under which tfstate serves states and their outputs.
var clusterAddress = lazyregexp.New(`/(states|outputs)/`)

// readRemoteState ignores all blocks but terraform_remote_state.
func (r *reader) readRemoteState(file source.File, block *hcl.Block) {
	if block.Type != "data" || block.Labels[0] != "terraform_remote_state" {
		return
	}
	r.config.ReadsRemoteState = true
	if clusterAddress().Match(blockText(file, block)) {
		r.config.ReadsCluster = true
	}
}

func (r *reader) addProvider(provider string) {
	builtIn := provider == "terraform"
	if builtIn || slices.Contains(r.config.Providers, provider) {
		return
	}
	r.config.Providers = append(r.config.Providers, provider)
	_, _ = fmt.Fprintf(r.digest, "provider %q\n", provider)
}

func (r *reader) readModuleCall(file source.File, block *hcl.Block) {
	r.config.CallsModules = true
	dir := path.Dir(file.Path)
	attrs := attributes(block.Body, "source", "version")
	_, _ = fmt.Fprintf(r.digest, "module %q %q\n", dir, block.Labels[0])
	for _, name := range []string{"source", "version"} {
		if attr := attrs[name]; attr != nil {
			r.digest.Write(attr.Range.SliceBytes(file.Data))
			r.noteEarlyVariables(attr)
		}
	}
	called := constantString(attrs["source"])
	if strings.HasPrefix(called, "./") || strings.HasPrefix(called, "../") {
		r.readModule(path.Join(dir, called))
		return
	}
	r.config.Manages = true // A remote module cannot be read here, so it may have resources.
	r.config.callsUnknown = true
}

// noteEarlyVariables is for an attribute that init evaluates. Newer engines allow variables in those.
func (r *reader) noteEarlyVariables(attr *hcl.Attribute) {
	if len(attr.Expr.Variables()) > 0 {
		r.config.EarlyVariables = true
	}
}

var settingsSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "backend", LabelNames: []string{"type"}},
	{Type: "cloud"},
	{Type: "encryption"},
	{Type: "required_providers"},
}}

// readSettings reads a terraform block.
func (r *reader) readSettings(file source.File, block *hcl.Block) {
	r.digest.Write(blockText(file, block))
	for _, inner := range content(block.Body, settingsSchema).Blocks {
		attrs, _ := inner.Body.JustAttributes() // It complains of nested blocks, which are of no interest.
		switch {
		case inner.Type == "required_providers":
			for _, name := range slices.Sorted(maps.Keys(attrs)) {
				r.addProvider(name)
			}
		case !r.inRootModule(file):
			// The other settings count only in the root module.
		case inner.Type == "encryption":
			r.config.Encrypts = true
			r.config.EarlyVariables = true
		default:
			r.readBackend(inner, attrs)
		}
	}
}

// readBackend reads a backend or cloud block.
func (r *reader) readBackend(block *hcl.Block, attrs hcl.Attributes) {
	backend := &Backend{Type: block.Type, Settings: map[string]string{}, Where: fileAndLine(block.DefRange)}
	if block.Type == "backend" {
		backend.Type = block.Labels[0]
	}
	for name, attr := range attrs {
		backend.Settings[name] = constantString(attr)
		r.noteEarlyVariables(attr)
	}
	r.config.Backend = backend
}
