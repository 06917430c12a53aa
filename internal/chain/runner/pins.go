package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/providers"
)

// A module without a lock file gets the one of its last apply, so that every machine takes the same providers.

func pinsDigest(lockFile []byte) string { return fmt.Sprintf("%x", sha256.Sum256(lockFile)) }

// pinProviders puts that lock file in the job's inputs. It must follow setFingerprint, which does not cover it.
func (j *job) pinProviders(ctx context.Context) error {
	hasOwn := j.ownLockFile() != nil
	hadNone := j.last.PinsDigest == "" || j.last.PinsDigest == pinsDigest(nil)
	// The engines have registries of their own, so one's lock file pins nothing for the other.
	if hasOwn || hadNone || j.Reinit || j.last.Engine != j.record.Engine {
		return nil
	}
	j.hasLastPins = true
	note, _ := disk.ReadJSON[workingCopyNote](j.notePath(j.name)) // There may be none.
	if pinsDigest(note.LockFile) == j.last.PinsDigest {
		j.inputs.LockFile = note.LockFile
		return nil
	}
	stored, err := j.downloadPart(ctx, j.name, api.PartLockFile)
	if problem.KindOf(err) == problem.Invalid { // A member of the first release has no such part, and none parses very large inputs.
		stored, err = j.formerInputs(ctx).LockFile, nil
	}
	j.inputs.LockFile = providers.ForAnyPlatform(stored)
	return err
}

// initWithPins runs init with the lock file in the job's inputs, or else with the module's own.
func (j *job) initWithPins(ctx context.Context) error {
	if j.hasLastPins {
		return j.initWithLastPins(ctx)
	}
	err := j.runInit(ctx, j.inputs.LockFile)
	if err != nil && j.inputs.LockFile != nil && ctx.Err() == nil {
		j.log("trying again without the providers' versions of the last apply")
		return j.runInit(ctx, nil)
	}
	return err
}

// initWithLastPins lets go of only those versions that the module no longer allows.
func (j *job) initWithLastPins(ctx context.Context) error {
	// The first try's errors are not shown if they only lead to the second.
	var lines []string
	j.engine.Log = func(line string) { lines = append(lines, line) }
	err := j.runInit(ctx, j.inputs.LockFile)
	j.engine.Log = j.log
	failure, byEngine := errors.AsType[*engine.Failure](err)
	if byEngine && len(failure.OutdatedPins) > 0 {
		j.log("The module no longer allows the last apply's version of " + strings.Join(failure.OutdatedPins, ", ") + ".")
		return j.runInit(ctx, providers.Without(j.inputs.LockFile, failure.OutdatedPins))
	}
	for _, line := range lines {
		j.log(line)
	}
	if byEngine && problem.HintOf(err) == "" {
		return problem.New(problem.Conflict, "%w", err).
			Hint("it has no lock file, so it keeps the providers' versions of its last apply; --reinit takes the newest that it allows")
	}
	return err
}
