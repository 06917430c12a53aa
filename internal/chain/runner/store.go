package runner

import (
	"context"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// This file has the reads of the store that several steps of a run share.

// load reads the instance's records and the list of its states. It returns the ID of the store.
func (r *run) load(ctx context.Context) (storeID string, err error) {
	instance, err := client.Call(ctx, r.Client, api.GetInstance, r.id)
	if err != nil {
		return "", err
	}
	for _, record := range instance.Modules {
		r.records[record.Name] = record
		if record.State != "" {
			r.namedStates[record.Name] = record.State
		}
	}
	if r.id.IsWorkspace() {
		r.namedStates[api.RootModule] = r.id.Name()
	}
	if err := r.loadStates(ctx); err != nil {
		return "", err
	}
	if r.file == nil {
		return instance.Store, nil
	}
	return instance.Store, r.followFile(ctx, r.file)
}

// statePrefix begins the names of the states of all the instance's modules.
func (r *run) statePrefix() string { return string(r.id.State("")) }

// listOwnStates lists the states that have the usual names. A workspace has none, and its name may begin that of another.
func (r *run) listOwnStates(ctx context.Context) ([]api.State, error) {
	if r.id.IsWorkspace() {
		return nil, nil
	}
	return r.listStates(ctx, r.statePrefix())
}

func (r *run) listStates(ctx context.Context, prefix string) ([]api.State, error) {
	return client.List(ctx, r.Client, api.ListStates, api.ListStatesParams{Prefix: prefix}, 0)
}

// pullState reads the current version of a module's state.
func (r *run) pullState(ctx context.Context, module string) (stateView, error) {
	params := api.VersionParams{StateParams: api.OfState(r.stateOf(module))}
	return parseState(client.Download(ctx, r.Client, api.PullState, params))
}

// downloadPart reads the source, the inputs or the outputs that are stored with a module's record.
func (r *run) downloadPart(ctx context.Context, module, part string) ([]byte, error) {
	return client.Download(ctx, r.Client, api.GetModulePart, api.ModulePartParams{InstanceID: r.id, Module: r.storedName(module), Part: part})
}

// currentVersion asks readSecret for the newest value.
const currentVersion = 0

func readSecret(ctx context.Context, c *client.Client, name string, version uint64) (api.SecretValue, error) {
	secret, err := client.Call(ctx, c, api.GetSecret, api.GetSecretParams{SecretParams: api.OfSecret(name), Version: version})
	if err != nil {
		return secret, err
	}
	return secret, checkIsText(secret)
}

// checkIsText fails for a secret that neither a Terraform variable nor the environment can hold.
func checkIsText(secret api.SecretValue) error {
	if len(secret.Bytes) == 0 {
		return nil
	}
	return problem.New(problem.Invalid, "secret %s is not UTF-8 text, so a chain cannot use it", secret.Name).
		Hint("store it again without --exact, or as base64")
}
