package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/terraform/engine"
)

// This file sets up a job's engine: its program and its environment.

// tfVarPrefix begins the name of an environment variable that gives a Terraform variable its value.
const tfVarPrefix = "TF_VAR_"

// unattendedEnv tells an engine that nobody is there to answer it.
var unattendedEnv = []string{"TF_IN_AUTOMATION=1", "TF_INPUT=0"}

// openEngine makes the job's engine ready to run commands. Whether or not it succeeds, closeEngine must follow.
func (j *job) openEngine(ctx context.Context) error {
	j.step = api.StepInit
	binary, err := j.findEngine(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(j.moduleDir(j.name), 0o700), os.Mkdir(j.scratchDir(), 0o700)); err != nil {
		return err
	}
	if err := j.writeSource(ctx); err != nil {
		return err
	}
	dir := j.engineDir()
	// A run that was killed may have left links to values.
	if err := removeRunnersFiles(dir); err != nil {
		return err
	}
	moduleEnv := j.moduleEnv()
	backendEnv, err := j.openBackend(ctx, moduleEnv)
	if err != nil {
		return err
	}
	kubeEnv, err := j.kubeEnv(moduleEnv)
	if err != nil {
		return err
	}
	fixedEnv := append([]string{"PWD=" + dir, "CHECKPOINT_DISABLE=1"}, unattendedEnv...)
	j.engine = engine.Engine{
		Binary: binary,
		Dir:    dir,
		Env:    slices.Concat(engine.PluginEnv(), moduleEnv, backendEnv, kubeEnv, fixedEnv),
		Mask:   j.hide,
		Log:    j.log,

		LogOutputs: j.id.IsWorkspace(),
	}
	return j.writeVarsFiles()
}

// engineOnPath returns the entry of the environment with which a command finds the job's engine under its usual name.
func (j *job) engineOnPath() (string, error) {
	// A version manager's shim that is found on PATH must stay where it is.
	if found, _ := exec.LookPath(j.record.Engine); found == j.engine.Binary.Path {
		return "PATH=" + lookupEnv(j.engine.Env, "PATH"), nil
	}
	dir, err := os.MkdirTemp(j.scratchDir(), "bin")
	if err != nil {
		return "", err
	}
	err = os.Symlink(j.engine.Binary.Path, filepath.Join(dir, j.record.Engine))
	return "PATH=" + dir + string(filepath.ListSeparator) + lookupEnv(j.engine.Env, "PATH"), err
}

// engineDir is the module's folder in its working copy.
func (j *job) engineDir() string { return j.workingCopy().moduleFolder() }

func (j *job) closeEngine() {
	if j.gateway != nil {
		j.gateway.Close()
	}
	if j.engine.Dir != "" {
		_ = removeRunnersFiles(j.engine.Dir) // Another module may list this folder. The next job here tries again.
	}
	_ = os.RemoveAll(j.scratchDir()) // If this fails, the end of the run tries again.
}

// moduleEnv is what the module inherits from the host, followed by what the chain file gives it.
func (j *job) moduleEnv() []string {
	env := j.inheritedEnv()
	if j.inputs.Workspace != "" {
		env = append(env, workspaceVariable+"="+j.inputs.Workspace)
	}
	for _, entry := range j.inputs.Env {
		env = append(env, entry.Name+"="+cmp.Or(j.secrets[entry.From].Value, entry.Value))
	}
	return env
}

// applyEngine is the job's engine without the TF_VAR_ variables that lost to the job's values in the plan.
// An apply would compare them with the plan, and complain.
func (j *job) applyEngine() engine.Engine {
	passed := j.passedValues()
	applier := j.engine
	applier.Env = slices.DeleteFunc(slices.Clone(applier.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		variable, isTFVar := strings.CutPrefix(name, tfVarPrefix)
		return isTFVar && passed[variable] != nil
	})
	return applier
}

func (j *job) inheritedEnv() []string {
	var env []string
	for _, entry := range j.Host.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if !j.inheritsBackendSetting(name) {
			continue
		}
		switch name {
		case "TF_DATA_DIR": // It is left out, since each module has its own .terraform.
		case "KUBECONFIG", "KUBE_CONFIG_PATH", "TF_CLI_CONFIG_FILE":
			env = append(env, name+"="+absolutePaths(value)) // The module runs in another folder.
		default:
			env = append(env, entry)
		}
	}
	return env
}

// absolutePaths makes each path of a list absolute, if it leads to a file from the current folder.
// Any other is left for the module to find from its own folder, as it would by hand.
func absolutePaths(list string) string {
	paths := filepath.SplitList(list)
	for i, path := range paths {
		if !exists(path) {
			continue
		}
		if absolute, err := filepath.Abs(path); err == nil {
			paths[i] = absolute
		}
	}
	return strings.Join(paths, string(filepath.ListSeparator))
}

// kubeEnv writes the kubeconfig that an earlier module has output, and returns the entries that point at it.
// If that output is null the file is empty, so that nothing lands in the caller's own cluster.
func (j *job) kubeEnv(moduleEnv []string) ([]string, error) {
	kube := j.inputs.Kubeconfig
	if kube == nil && (j.inputs.DefaultKubeconfig || j.snapshot.Place == nil) {
		return defaultKubeEnv(moduleEnv), nil
	}
	if kube == nil {
		return nil, nil
	}
	var text string
	if err := json.Unmarshal(kube.Contents, &text); err != nil {
		text = string(kube.Contents) // It is an object, and JSON is valid YAML.
	}
	file := j.scratchPath("kubeconfig")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return []string{"KUBECONFIG=" + file, "KUBE_CONFIG_PATH=" + file, "KUBE_CONFIG_PATHS="}, nil
}

// defaultKubeEnv points the providers for Kubernetes at the user's own kubeconfig, as terrachain does.
// The variable wins over KUBE_CONFIG_PATHS, and a provider drops all its settings if the file is missing.
// So it is set only if the file exists, and the environment names no other cluster.
func defaultKubeEnv(env []string) []string {
	for _, name := range []string{"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_HOST"} {
		if lookupEnv(env, name) != "" {
			return nil
		}
	}
	home := lookupEnv(env, "HOME")
	file := filepath.Join(home, ".kube", "config")
	if home == "" || !exists(file) {
		return nil
	}
	return []string{"KUBE_CONFIG_PATH=" + file}
}

// lookupEnv returns the value of the last entry with this name, which is the one that a process gets.
func lookupEnv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
