package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/disk"
	"tfstate/internal/mirror/relay"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/gateway"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/tfconfig"
)

// A module's working copy is the copy of its source in which the engine runs. It lasts between runs, which saves an init.
// This file keeps the module's own folder there ready; copies.go writes the source.

// overrideSuffix ends the name of the file that chooses the backend.
const overrideSuffix = "~tfstate_override.tf"

// workingCopyNote is stored for each module.
type workingCopyNote struct {
	// Copy is the working copy's path in the instance's folder. The first release wrote none.
	Copy string `json:"copy,omitempty"`
	// Dir is the module's folder in the copy.
	Dir        string `json:"dir"`
	OwnBackend bool   `json:"own_backend,omitempty"`
	// InitDigest covers all that the last init depended on. It is empty unless that init succeeded.
	InitDigest string `json:"init,omitempty"`
	// LockFile is as that init left it.
	LockFile []byte `json:"lock_file,omitempty"`
}

// moduleFolder returns where the engine last ran, for a module of the instance in dir.
func (n workingCopyNote) moduleFolder(dir, module string) string {
	return filepath.Join(dir, cmp.Or(n.Copy, filepath.Join(modulesFolder, module, oldLayoutFolder)), n.Dir)
}

func (j *job) dataDir() string { return filepath.Join(j.engine.Dir, ".terraform") }

func (j *job) lockFilePath() string { return filepath.Join(j.engine.Dir, tfconfig.LockFile) }

// readLockFile returns nil if the working copy has none.
func (j *job) readLockFile() ([]byte, error) {
	lockFile, err := os.ReadFile(j.lockFilePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lockFile, err
}

// ownLockFile returns the lock file of the module's source, or nil.
func (j *job) ownLockFile() []byte { return j.snapshot.Content(tfconfig.LockFile) }

// initKind says how a working copy has come by its init.
type initKind int

const (
	// keptInit is from an earlier job.
	keptInit initKind = iota
	// copiedInit is from another module. See sharedinit.go.
	copiedInit
	ownInit
)

// updateWorkingCopy writes the runner's own files, and sees to an init if that is due. A forced one is the module's own.
// It leaves the lock file that is then in use in the job's inputs.
func (j *job) updateWorkingCopy(ctx context.Context, forceInit bool) (initKind, error) {
	note, _ := disk.ReadJSON[workingCopyNote](j.notePath(j.name)) // Without a note, an init is due.
	if forceInit || j.initIsDue(note) {
		return j.initWorkingCopy(ctx, !forceInit && j.mayShareInit())
	}
	j.inputs.LockFile = note.LockFile
	return keptInit, j.writeFiles(note.LockFile)
}

func (j *job) initIsDue(note workingCopyNote) bool {
	hasMoved := note.moduleFolder(j.dir, j.name) != j.engine.Dir
	if hasMoved || !exists(j.dataDir()) || note.InitDigest != j.initDigest() {
		return true
	}
	// A destroy, an approved plan or the last apply brings the lock file that it must run with.
	pinned := j.inputs.LockFile
	return pinned != nil && !bytes.Equal(pinned, note.LockFile)
}

// initDigest changes whenever something changes that init depends on.
func (j *job) initDigest() string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q %q %q %q %t %t\n",
		j.engine.Binary.Identity, j.config.InitDigest, j.snapshot.Dir, j.Host.ProviderMirror, j.record.OwnBackend, j.inputs.Cloud)
	if j.config.EarlyVariables {
		_, _ = fmt.Fprintln(sum, j.record.Fingerprint)
	}
	j.digestCalledModules(sum)
	for _, entry := range j.engine.Env {
		if affectsInit(entry) && entry != j.gatewayConfig {
			_, _ = fmt.Fprintf(sum, "%q\n", entry)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func affectsInit(envEntry string) bool {
	return strings.HasPrefix(envEntry, "TF_CLI_") ||
		strings.HasPrefix(envEntry, "TF_CLOUD_") ||
		strings.HasPrefix(envEntry, "TF_WORKSPACE=")
}

// initWorkingCopy sees to an init, and notes what it depended on.
func (j *job) initWorkingCopy(ctx context.Context, mayShare bool) (initKind, error) {
	j.beginStep(api.StepInit)
	// The note first loses its digest, so that an init which fails or is killed is repeated.
	own := j.workingCopy()
	note := workingCopyNote{Copy: strings.TrimPrefix(string(own.Copy), j.dir+"/"), Dir: own.dir, OwnBackend: j.record.OwnBackend}
	if err := errors.Join(j.takeOverFolder(), disk.WriteJSON(j.notePath(j.name), note)); err != nil {
		return ownInit, err
	}
	kind, err := j.initOrCopy(ctx, mayShare)
	if err != nil {
		return kind, err
	}
	lockFile, err := j.readLockFile()
	if err != nil {
		return kind, err
	}
	j.inputs.LockFile = lockFile
	note.LockFile = lockFile
	note.InitDigest = j.initDigest()
	return kind, disk.WriteJSON(j.notePath(j.name), note)
}

// takeOverFolder removes the note of any other module that last ran in this one's folder.
// That module would otherwise take this one's init, or its errored.tfstate, for its own.
func (j *job) takeOverFolder() error {
	for _, other := range subfolders(j.modulesRoot()) {
		note, err := disk.ReadJSON[workingCopyNote](j.notePath(other))
		if err != nil || other == j.name || note.moduleFolder(j.dir, other) != j.engine.Dir {
			continue
		}
		if err := os.Remove(j.notePath(other)); err != nil {
			return err
		}
	}
	return nil
}

// clearInit leaves the module's folder as it would be on a new machine. A pinned lock file replaces the module's own.
func (j *job) clearInit(pinned []byte) error {
	if err := errors.Join(os.RemoveAll(j.dataDir()), os.RemoveAll(j.lockFilePath())); err != nil {
		return err
	}
	return j.writeFiles(pinned)
}

// runInit starts from nothing.
func (j *job) runInit(ctx context.Context, pinned []byte) error {
	if err := j.clearInit(pinned); err != nil {
		return err
	}
	if err := j.restoreCalledModules(ctx); err != nil {
		return err
	}
	lockFile, _ := j.readLockFile() // The engine reports one that cannot be read.
	module := providers.Module{
		Engine:   j.record.Engine,
		Private:  filepath.Join(j.moduleDir(j.name), "providers"),
		Scratch:  j.scratchDir(),
		LockFile: lockFile,
		Types:    j.config.Providers,
		Env:      j.engine.Env,
	}
	err := relay.Init{
		Client: j.Client, Engine: j.engine, Args: j.varFileArgs(), Cache: j.Host.providers(), Module: module,
		HasCloudBackend: j.hasCloudBackend(),
	}.Run(ctx)
	// An init that has chosen another backend may well fail for that reason.
	if j.record.OwnBackend || (err != nil && engine.ReadBackend(j.dataDir()).Type == "") {
		return err
	}
	return cmp.Or(j.checkBackendIsGateway(), err)
}

// hasCloudBackend reports whether the module keeps its state through a cloud block, or through backend "remote".
func (j *job) hasCloudBackend() bool {
	declared := j.config.Backend
	return j.record.OwnBackend && (j.inputs.Cloud || (declared != nil && (declared.Type == "cloud" || declared.Type == "remote")))
}

// checkBackendIsGateway fails unless init has configured the backend of the override file, and has been given no address for it.
func (j *job) checkBackendIsGateway() error {
	backend := engine.ReadBackend(j.dataDir())
	isGateway := backend.Type == "http" && backend.Setting("address") == "" && backend.Setting("lock_address") == ""
	if j.gatewayWorkspace() != "" {
		isGateway = backend.Type == "remote" && backend.Setting("hostname") == gateway.WorkspaceHost
	}
	if isGateway {
		return nil
	}
	return problem.New(problem.Conflict, "init has chosen another backend than tfstate's, of type %q", backend.Type).
		Hint("look for -backend-config in TF_CLI_ARGS, and for an override file that the module writes")
}

// writeFiles writes the lock file, or the module's own if that is nil, and the file that chooses the backend.
func (j *job) writeFiles(lockFile []byte) error {
	own := j.workingCopy()
	if lockFile == nil {
		lockFile = j.ownLockFile()
	}
	if lockFile != nil {
		if err := own.WriteFile(path.Join(own.dir, tfconfig.LockFile), lockFile); err != nil {
			return err
		}
	}
	if err := removeRunnersFiles(j.engine.Dir); err != nil {
		return err
	}
	override := j.backendOverride()
	if override == "" {
		return nil
	}
	// Of several override files the last by name wins, so this name sorts after all of the module's.
	return own.WriteFile(path.Join(own.dir, j.config.LastFile+overrideSuffix), []byte(override))
}

// isRunnersFile reports whether the runner puts a file of this name in a module's folder, for as long as a job lasts.
func isRunnersFile(name string) bool {
	return strings.HasSuffix(name, overrideSuffix) || strings.HasPrefix(name, varLinkPrefix)
}

func removeRunnersFiles(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed has none
	for _, entry := range entries {
		if isRunnersFile(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// backendOverride returns the text of the override file that chooses the backend, or "" if the module's own choice stands.
func (j *job) backendOverride() string {
	switch {
	case j.gatewayWorkspace() != "":
		return "terraform {\n  " + gateway.WorkspaceBackend + "\n}\n"
	case !j.record.OwnBackend:
		return "terraform {\n  backend \"http\" {}\n}\n"
	case j.inputs.Cloud && j.config.Backend.Blank():
		return "terraform {\n  cloud {}\n}\n"
	}
	return ""
}
