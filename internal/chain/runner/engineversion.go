package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"tfstate/internal/host/disk"
	"tfstate/internal/mirror/relay"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/tfconfig"
)

// This file chooses the version of a job's engine.
//
// Two things cannot be known before the engine has run in the module's folder: what remote modules require, and which
// version a version manager's shim stands for. So a command that fails is repeated if those call for another engine.

// versionNote is stored beside a working copy whose first engine did not fit. It saves later runs that failure.
type versionNote struct {
	// ConfigDigest is the InitDigest of the configuration that it holds for.
	ConfigDigest string `json:"config"`
	// Called is what the modules that init has found require.
	Called []install.Required `json:"called,omitempty"`
}

func (j *job) versionNotePath() string { return filepath.Join(j.moduleDir(j.name), "engine.json") }

// findEngine returns the engine to begin with.
func (j *job) findEngine(ctx context.Context) (install.Binary, error) {
	if j.Reinit {
		_ = os.Remove(j.versionNotePath()) // The remote modules may be others now.
	}
	note, err := disk.ReadJSON[versionNote](j.versionNotePath())
	if err != nil || note.ConfigDigest != j.config.InitDigest {
		return j.findEngineFor(ctx, "", nil)
	}
	if !exists(j.engineDir()) {
		return j.findEngineFor(ctx, j.moduleDir(j.name), note.Called)
	}
	return j.findEngineFor(ctx, j.engineDir(), note.Called)
}

// findEngineFor asks a shim for its version in dir, unless that is "".
func (j *job) findEngineFor(ctx context.Context, dir string, called []install.Required) (install.Binary, error) {
	required := slices.Concat(asRequired(j.config.RequiredVersions), called)
	// An engine applies only the plans that its own version has made.
	saved := j.Approved.Modules[j.name]
	if saved.EngineVersion != "" && saved.Fingerprint == j.record.Fingerprint {
		required = append(required, install.Required{Constraint: saved.EngineVersion, Where: "the approved plan"})
	}
	finder := j.Host.engines(j.log)
	finder.ModuleDir = dir
	finder.Cluster = relay.Engines{Client: j.Client}
	return finder.Find(ctx, j.record.Engine, j.record.EngineVersion, required...)
}

func asRequired(versions []tfconfig.RequiredVersion) []install.Required {
	var required []install.Required
	for _, v := range versions {
		required = append(required, install.Required{Constraint: v.Constraint, Where: v.Where, InTerraformFile: v.InTerraformFile})
	}
	return required
}

// withFittingEngine calls work, and calls it again with another engine if it has failed with one that does not fit.
func (j *job) withFittingEngine(ctx context.Context, work func() error) error {
	var tried []string
	for {
		workErr := work()
		_, byEngine := errors.AsType[*engine.Failure](workErr)
		if !byEngine || ctx.Err() != nil {
			return workErr
		}
		tried = append(tried, j.engine.Binary.Path)
		called := asRequired(tfconfig.CalledVersions(j.engine.Dir, j.record.Engine))
		binary, err := j.findEngineFor(ctx, j.engine.Dir, called)
		if err != nil {
			return err
		}
		if slices.Contains(tried, binary.Path) {
			return workErr
		}
		if err := disk.WriteJSON(j.versionNotePath(), versionNote{ConfigDigest: j.config.InitDigest, Called: called}); err != nil {
			return err
		}
		j.engine.Binary = binary
	}
}
