package workspace

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"strings"
	"unicode"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

const (
	// maxEntries limits each of the variables, the environment and the tags.
	maxEntries = 500
	// maxText limits a name, a tag's value and the working directory, in bytes.
	maxText = 255
)

// Latest is the Terraform version that stands for no particular one.
const Latest = "latest"

var (
	variableName     = lazyregexp.New(`^[\pL_][\pL\pM\pN_-]*$`)
	terraformVersion = lazyregexp.New(`^[0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4}([-+][0-9A-Za-z.+-]{1,40})?$`)
)

// with returns the record after a change. It fails if the result is not valid.
func (r record) with(change api.WorkspaceChange) (record, error) {
	switch change.Execution {
	case api.ExecutionLocal, api.ExecutionRemote:
		r.Runs.Remote = change.Execution == api.ExecutionRemote
	case "":
	default:
		return r, problem.New(problem.Invalid, "%.40q is no execution mode", change.Execution).Hint("it is local or remote")
	}
	r.Runs.Pool = cmp.Or(change.Pool, r.Runs.Pool)
	if change.WorkingDirectory != nil {
		r.Runs.WorkingDirectory = cleanDirectory(*change.WorkingDirectory)
	}
	if change.TerraformVersion != nil {
		r.Runs.TerraformVersion = *change.TerraformVersion
	}
	if r.Runs.TerraformVersion == Latest {
		r.Runs.TerraformVersion = ""
	}
	r.Runs.Vars = merged(r.Runs.Vars, change.Vars, change.RemoveVars)
	r.Runs.Env = merged(r.Runs.Env, change.Env, change.RemoveEnv)
	r.Tags = merged(r.Tags, change.Tags, change.RemoveTags)
	for variable, text := range r.Runs.Env {
		secret, err := api.ParseSecretName(text)
		if err != nil {
			return r, err
		}
		r.Runs.Env[variable] = secret
	}
	return r, cmp.Or(r.checkSize(), r.Runs.check(), checkTags(r.Tags))
}

func cleanDirectory(dir string) string {
	dir = path.Clean(strings.ReplaceAll(dir, `\`, "/"))
	if dir == "." {
		return ""
	}
	return dir
}

func merged(old, set map[string]string, remove []string) map[string]string {
	result := copyOf(old)
	for _, key := range remove {
		delete(result, key)
	}
	maps.Copy(result, set)
	return result
}

func (r record) checkSize() error {
	if max(len(r.Runs.Vars), len(r.Runs.Env), len(r.Tags)) > maxEntries {
		return problem.New(problem.TooLarge, "a workspace may have at most %d each of variables, environment variables and tags", maxEntries)
	}
	encoded, err := json.Marshal(r)
	if len(encoded) > api.MaxWorkspaceSettings {
		return problem.New(problem.TooLarge, "the settings of a workspace may have at most %s", problem.Size(api.MaxWorkspaceSettings)).
			Hint("put large values in a .auto.tfvars file")
	}
	return err
}

func (r runSettings) check() error {
	dir := r.WorkingDirectory
	if dir != "" && (!fs.ValidPath(dir) || !isShortLine(dir)) {
		return problem.New(problem.Invalid, "%.80q cannot be the working directory", dir).
			Hint("it is a relative path of up to %d bytes that stays within the upload, such as envs/prod", maxText)
	}
	if r.TerraformVersion != "" && !terraformVersion().MatchString(r.TerraformVersion) {
		return problem.New(problem.Invalid, "%.60q is no version of Terraform", r.TerraformVersion).Hint("write one such as 1.11.5, or %s", Latest)
	}
	for name, value := range r.Vars {
		if !variableName().MatchString(name) || len(name) > maxText {
			return problem.New(problem.Invalid, "%.80q cannot name a Terraform variable", name)
		}
		if strings.Contains(value, "\x00") {
			return problem.New(problem.Invalid, "the value of the variable %s holds a NUL character", name)
		}
	}
	return nil
}

// checkTags refuses a comma in a name, since clients search for several tags by joining them with commas.
func checkTags(tags map[string]string) error {
	for name, value := range tags {
		if name == "" || strings.Contains(name, ",") || !isShortLine(name) || !isShortLine(value) {
			return problem.New(problem.Invalid, "%.80q cannot be a tag", name).
				Hint("its name and its value are each one line of up to %d bytes, and its name holds no comma", maxText)
		}
	}
	return nil
}

func isShortLine(text string) bool {
	return len(text) <= maxText && !strings.ContainsFunc(text, unicode.IsControl)
}
