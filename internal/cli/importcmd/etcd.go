package importcmd

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/config"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/state/legacy"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/external"
	"tfstate/internal/store/keyring"
)

// etcdSource is an external etcd to import from, as the flags describe it.
type etcdSource struct {
	configFile string
	// settings take precedence over those in configFile.
	settings config.Etcd
	prefix   string
	keyFile  string
}

func newEtcd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "etcd",
		Short: "Copy the states of terraform-backend-etcd and of the etcdv3 backend",
		Long: `Copy the states that terraform-backend-etcd, Terraform's removed etcdv3 backend or tfstate itself have
left in an etcd. Each gets the name that its backend block already uses: the key /prod/app and the
etcdv3 prefix /prod/app/ both become prod/app, and that prefix's workspace stage becomes prod/app/stage.

--server, --token and --ca-file are for the cluster to import into.`,
		Example: `  tfstate import etcd --config config.yml --dry-run
  tfstate import etcd --endpoints 10.0.0.9:2379 --prefix /terraform/ --etcd-ca-file ca.crt --etcd-cert client.crt --etcd-key client.key`,
	}
	var from etcdSource
	flags := cmd.Flags()
	flags.StringVar(&from.configFile, "config", "", "take the connection from terraform-backend-etcd's configuration `file`")
	flags.StringVar(&from.prefix, "prefix", "", "look only at the keys that begin with this `text`")
	flags.StringVar(&from.keyFile, "key-file", "", "the key `file` with which tfstate has encrypted the states in that etcd, if any")
	flags.StringVar(&from.settings.Prefix, "own-prefix", "",
		"the `prefix` in etcd_client.prefix with which tfstate has served from that etcd, if any")
	flags.StringSliceVar(&from.settings.Endpoints, "endpoints", nil, "that etcd's members, as a `list` of HOST:PORT")
	flags.StringVar(&from.settings.CACert, "etcd-ca-file", "", "PEM `file` of its authority")
	flags.StringVar(&from.settings.ClientCert, "etcd-cert", "", "`file` of the client certificate")
	flags.StringVar(&from.settings.ClientKey, "etcd-key", "", "`file` of that certificate's key")
	flags.StringVar(&from.settings.PasswordFile, "etcd-password-file", "", "YAML `file` with username and password")
	return withImporter(cmd, func(_ []string, importAll importFunc) error { return importEtcd(cmd, from, importAll) })
}

func importEtcd(cmd *cobra.Command, from etcdSource, importAll importFunc) error {
	settings, configuredKeyFile, err := config.EtcdIn(from.configFile, from.settings)
	if err != nil {
		return err
	}
	if len(settings.Endpoints) == 0 {
		return command.UsageError(cmd, "give --endpoints or --config")
	}
	etcd, err := external.New(settings)
	if err != nil {
		return err
	}
	etcdClient, err := etcd.Connect(cmd.Context(), cmp.Or(from.prefix, "/"))
	if err != nil {
		return err
	}
	defer func() { _ = etcdClient.Close() }()

	backend := etcd.Backend(etcdClient, time.Minute)
	own, err := openOwnStates(cmd, backend, cmp.Or(from.keyFile, configuredKeyFile))
	if err != nil {
		return err
	}
	command.Say(cmd, "Looking for states in etcd at %s.", etcd)
	found, err := legacy.Find(cmd.Context(), store.NewForeign(backend), from.prefix, own)
	if err != nil {
		return err
	}
	return importAll(found)
}

// openOwnStates opens what tfstate itself has stored in that etcd, and returns nil if that is nothing.
// Where tfstate has stored a state, the legacy keys of the same name are out of date.
func openOwnStates(cmd *cobra.Command, backend store.Backend, keyFile string) (*legacy.Keys, error) {
	generation, err := external.Sealing(cmd.Context(), backend)
	switch {
	case problem.KindOf(err) == problem.Forbidden:
		command.Say(cmd, "warning: this user may not read %s, so any state that tfstate has written there is missed", backend.Prefix)
		return nil, nil
	case err != nil:
		return nil, err
	case generation == "":
		return nil, nil
	}
	ring, err := keyFor(generation, keyFile)
	if err != nil {
		return nil, err
	}
	records, err := external.Open(cmd.Context(), backend, func() *keyring.Ring { return ring }, nil)
	if err != nil {
		return nil, err
	}
	blobs, err := blob.New(records)
	if err != nil {
		return nil, err
	}
	return &legacy.Keys{Store: records, States: state.New(records, blobs, nil, state.Limits{}, time.Now)}, nil
}

// keyFor returns the key for a store that is sealed with this generation. A server without a key file seals with the public one.
func keyFor(generation, keyFile string) (*keyring.Ring, error) {
	switch {
	case keyFile != "":
		return keyring.Load(keyFile)
	case keyring.IsPublic(generation):
		return keyring.Public()
	}
	const sealed = "tfstate has stored states in that etcd, sealed with key %s, and the old keys may be out of date"
	return nil, problem.New(problem.Invalid, sealed, generation).Hint("give that key's file as --key-file")
}
