package providers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/printer"

	"tfstate/internal/problem"
)

const installationBlock = "provider_installation"

// CLIConfig is the user's own CLI configuration, as an engine would read it.
type CLIConfig struct {
	module Module
	files  []*ast.ObjectList
}

// ReadCLIConfig reads version 1 of HCL, or JSON, as the engines do for these files.
func ReadCLIConfig(module Module) (CLIConfig, error) {
	config := CLIConfig{module: module}
	for _, name := range cliConfigFiles(module) {
		content, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return config, problem.New(problem.Invalid, "read the engine's CLI configuration: %w", err)
		}
		file, err := hcl1.ParseBytes(content)
		if err != nil {
			// The parser's message may quote a token.
			return config, problem.New(problem.Invalid, "the engine's CLI configuration %s has a syntax error", name).
				Hint("the engine's version command shows where")
		}
		if settings, ok := file.Node.(*ast.ObjectList); ok {
			config.files = append(config.files, settings)
		}
	}
	return config, nil
}

// Has reports whether there is a block with this type and these labels.
func (c CLIConfig) Has(keys ...string) bool {
	return slices.ContainsFunc(c.files, func(settings *ast.ObjectList) bool { return len(settings.Filter(keys...).Items) > 0 })
}

// ChoosesInstallation reports whether the user has said where providers come from.
func (c CLIConfig) ChoosesInstallation() bool {
	env := c.module.env()
	return c.Has(installationBlock) || strings.Contains(env["TF_CLI_ARGS"]+env["TF_CLI_ARGS_init"], "-plugin-dir")
}

// Token returns the token that the engine would send to a host, or "". It asks no credentials helper.
func (c CLIConfig) Token(host string) string {
	spelt := strings.NewReplacer("__", "-", "_", ".")
	for name, value := range c.module.env() {
		named, isToken := strings.CutPrefix(name, "TF_TOKEN_")
		if isToken && strings.EqualFold(spelt.Replace(named), host) {
			return value
		}
	}
	token := ""
	for _, settings := range c.files {
		var decoded struct {
			Credentials map[string]map[string]string `hcl:"credentials"`
		}
		_ = hcl1.DecodeObject(&decoded, settings) // The registry's refusal then says that there was no token.
		token = cmp.Or(decoded.Credentials[host]["token"], token)
	}
	return token
}

// WriteWith writes a copy with more blocks, and returns the entry of the environment that names it.
// An engine that is given a configuration file reads no other, so the credentials must be copied.
// Installation, unless it is empty, is the inside of a block that replaces the user's provider_installation.
func (c CLIConfig) WriteWith(installation, blocks string) (string, error) {
	var config bytes.Buffer
	for _, settings := range c.files {
		items := slices.DeleteFunc(slices.Clone(settings.Items), func(item *ast.ObjectItem) bool {
			return installation != "" && len(item.Keys) > 0 && item.Keys[0].Token.Value() == installationBlock
		})
		if err := printer.Fprint(&config, &ast.ObjectList{Items: items}); err != nil {
			return "", err
		}
		config.WriteByte('\n')
	}
	if installation != "" {
		fmt.Fprintf(&config, "%s {\n%s}\n", installationBlock, installation)
	}
	config.WriteString(blocks)

	scratch, err := filepath.Abs(c.module.Scratch)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(scratch, "*.tfrc")
	if err != nil {
		return "", err
	}
	_, err = config.WriteTo(file)
	return "TF_CLI_CONFIG_FILE=" + file.Name(), errors.Join(err, file.Close())
}

func (m Module) env() map[string]string {
	env := map[string]string{}
	for _, entry := range m.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// Getenv returns a variable of the module's environment.
func (m Module) Getenv(name string) string { return m.env()[name] }

// cliConfigFiles lists the files that the engine would read, in its order.
func cliConfigFiles(module Module) []string {
	env := module.env()
	if named := cmp.Or(env["TF_CLI_CONFIG_FILE"], env["TERRAFORM_CONFIG"]); named != "" {
		return []string{named}
	}
	home := env["HOME"]
	if home == "" {
		return nil
	}
	main := filepath.Join(home, ".terraformrc")
	dir := filepath.Join(home, ".terraform.d")
	if module.Engine == "tofu" {
		// Tofu prefers .tofurc. It turns to XDG_CONFIG_HOME only for what is not in the home folder.
		tofurc := filepath.Join(home, ".tofurc")
		xdg := env["XDG_CONFIG_HOME"]
		if exists(tofurc) {
			main = tofurc
		} else if xdg != "" && !exists(main) {
			main = filepath.Join(xdg, "opentofu", "tofurc")
		}
		if xdg != "" && !exists(dir) {
			dir = filepath.Join(xdg, "opentofu")
		}
	}
	files := []string{main}
	for _, name := range glob(dir, "*") {
		if strings.HasSuffix(name, ".tfrc") || strings.HasSuffix(name, ".tfrc.json") {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}
