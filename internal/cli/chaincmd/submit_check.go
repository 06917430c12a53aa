package chaincmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/terraform/source"
)

// gitSilence is how long the check waits for a repository that does not answer. The cluster may well be able to reach it.
const gitSilence = 5 * time.Second

// checkAndPack checks what can be checked from this machine, and returns each chain ready to be sent.
// It gives releaseLater what ends the use of their packed modules. A repository that cannot be read from here only gives a warning.
func (s submitter) checkAndPack(releaseLater func(release func())) ([]submission, error) {
	s.file.host.Environ = nil // a worker will not have this user's variables, so they must not make the check pass
	var all []submission
	var declared []string
	var warnings findings
	allFetched := true
	for _, parsed := range s.file.chains {
		one, prepared, err := s.checkAndPackOne(parsed, &warnings, releaseLater)
		if err != nil {
			var found findings
			found.add(parsed, command.SplitErrors(err)...)
			return nil, found.among(s.file.chains)
		}
		all = append(all, one)
		if prepared == nil {
			allFetched = false
			continue
		}
		declared = append(declared, prepared.Variables()...)
	}
	for _, warning := range warnings.among(s.file.chains) {
		command.Say(s.cmd, "warning: %s", warning)
	}

	// An interrupted fetch has passed for a repository that cannot be read, and must not lead to a submission.
	if err := context.Cause(s.cmd.Context()); err != nil {
		return nil, err
	}
	if !allFetched { // a module that was not read may declare any variable
		return all, nil
	}
	return all, runner.CheckVars(s.file.given.Vars, declared)
}

// checkAndPackOne returns no Prepared if a repository could not be read.
func (s submitter) checkAndPackOne(
	parsed *chain.Chain, warnings *findings, releaseLater func(release func()),
) (submission, *runner.Prepared, error) {
	ctx := s.cmd.Context()
	one := submission{Submission: s.submissionOf(parsed), id: parsed.InstanceID}
	stored, err := client.Call(ctx, s.client, api.GetInstance, one.id)
	if err != nil {
		return one, nil, err
	}
	fetcher := s.file.forChain(s.file.fetcher(), parsed, stored)
	fetcher.Secret = runner.SecretsOf(s.client)
	fetcher.Git.Silence = gitSilence
	local, err := readLocalModules(ctx, fetcher, parsed)
	if err != nil {
		return one, nil, err
	}
	if len(local) > 0 {
		packed, release, err := runner.PackSources(ctx, local, cmp.Or(s.file.host.WorkDir, os.TempDir()))
		if err != nil {
			return one, nil, err
		}
		one.packedModules = packed
		releaseLater(release)
	}
	sources, fetched := s.fetchOrWarn(fetcher, parsed, local)
	if !fetched {
		return one, nil, nil
	}
	prepared, err := s.file.host.WithMirrorOf(ctx, s.client).Prepare(parsed, sources, stored.Engine, s.file.given)
	if err != nil {
		return one, nil, err
	}
	one.Notes = notesOn(prepared, local, one.packedModules)
	aboutUpload, err := prepared.UploadWarnings(ctx)
	warnings.addWarnings(parsed, slices.Concat(prepared.AllWarnings, aboutUpload)...)
	return one, prepared, err
}

func notesOn(prepared *runner.Prepared, local map[string]*source.Snapshot, packed []byte) *api.SubmissionNotes {
	notes := &api.SubmissionNotes{Sensitive: prepared.SensitiveVariables(), Modules: map[string]string{}}
	for name, snapshot := range local {
		notes.Modules[name] = snapshot.Digest()
	}
	if packed != nil {
		notes.Upload = fmt.Sprintf("%x", sha256.Sum256(packed))
	}
	return notes
}

// readLocalModules reads the modules that are folders on this machine, and returns them by name.
func readLocalModules(ctx context.Context, fetcher runner.Fetcher, parsed *chain.Chain) (map[string]*source.Snapshot, error) {
	local := map[string]*source.Snapshot{}
	report := chain.Report{File: parsed.File}
	for _, module := range parsed.Modules {
		if module.Repo != "" {
			continue
		}
		snapshot, err := fetcher.Local(ctx, module)
		report.Add(module.Line, runner.InModule(module, err))
		local[module.Name] = snapshot
	}
	return local, report.Err()
}

// fetchOrWarn fetches a chain's repositories. For local modules it uses what has been read, so that what is checked is what is sent.
func (s submitter) fetchOrWarn(
	fetcher runner.Fetcher, parsed *chain.Chain, local map[string]*source.Snapshot,
) (sources map[string]runner.Source, fetched bool) {
	fetcher.Local = func(_ context.Context, module *chain.Module) (*source.Snapshot, error) {
		return local[module.Name], nil
	}
	sources, err := fetcher.Fetch(s.cmd.Context(), parsed)
	for _, err := range command.SplitErrors(err) {
		command.Say(s.cmd, "warning: %s; so the chain is not checked against its modules from here", err)
	}
	return sources, err == nil
}
