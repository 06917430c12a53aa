package relay

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/terraform/gateway"
	"tfstate/internal/terraform/providers"
)

// setup is what points an engine at a relay.
type setup struct {
	// Providers come from mirrorURL or from folder, or from neither. Trust has the entries with which the engine trusts the first.
	mirrorURL, folder string
	trust             []string
	// These are as providers.ImpliedMirrors returns them.
	impliedFolders, impliedProviders []string
	// hostBlocks is empty unless modules come through the relay.
	hostBlocks string
}

func (s setup) hasProviders() bool { return s.mirrorURL != "" || s.folder != "" }

// setUp starts those parts of the relay that this init has a use for.
func (i Init) setUp(ctx context.Context, y *relay, offer api.MirrorOffer) (s setup, err error) {
	isProvider := func(name string) bool { return !api.IsEngine(name) }
	hasProviders := (offer.Upstream || slices.ContainsFunc(offer.Names, isProvider)) && i.Cache.Mirror == ""
	hasModules := offer.HasModules && !i.HasCloudBackend
	if !hasProviders && !hasModules {
		return s, nil
	}
	own, err := providers.ReadCLIConfig(i.Module)
	if err != nil {
		return s, err
	}
	if hasModules {
		address, err := y.listen(ctx, nil, y.serveModule)
		if err != nil {
			return s, err
		}
		s.hostBlocks = hostBlocks(own, i.hosts(offer), address)
	}
	if !hasProviders || own.ChoosesInstallation() {
		return s, nil
	}
	s.impliedFolders, s.impliedProviders = providers.ImpliedMirrors(i.Module, i.Engine.Dir)
	// On macOS, the engines ask the keychain whom to trust, and read no file.
	if i.throughFolder || runtime.GOOS == "darwin" {
		s.folder, err = os.MkdirTemp(i.Module.Scratch, "providers")
		return s, err
	}
	s.mirrorURL, s.trust, err = i.listenForProviders(ctx, y)
	return s, err
}

func (i Init) listenForProviders(ctx context.Context, y *relay) (address string, trust []string, err error) {
	certificate, asPEM, err := newCertificate()
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp(i.Module.Scratch, "relay")
	if err != nil {
		return "", nil, err
	}
	trust, err = gateway.TrustEverywhere(asPEM, i.Module.Getenv, dir)
	if err != nil {
		return "", nil, err
	}
	address, err = y.listen(ctx, certificate, y.serveProvider)
	return address, trust, err
}

// moduleHost matches what the engines take as the host in a module's source. They refuse a configuration that names another.
var moduleHost = lazyregexp.New(`^[a-z0-9]+(-[a-z0-9]+)*(\.[a-z0-9]+(-[a-z0-9]+)*)+(:\d+)?$`)

// hosts lists the addresses that stand for the cluster.
func (i Init) hosts(offer api.MirrorOffer) []string {
	hosts := append([]string{api.AnyClusterHost}, offer.Hosts...)
	for _, server := range i.Client.Servers() {
		if address, err := url.Parse(server); err == nil {
			hosts = append(hosts, address.Host)
		}
	}
	for n, host := range hosts {
		hosts[n] = strings.TrimSuffix(strings.ToLower(host), ":443")
	}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), func(host string) bool { return !moduleHost().MatchString(host) })
}

// hostBlocks replaces the discovery of each host, unless the user has done that.
func hostBlocks(own providers.CLIConfig, hosts []string, address string) string {
	var blocks strings.Builder
	for _, host := range hosts {
		if !own.Has("host", host) {
			fmt.Fprintf(&blocks, "host %q {\n  services = {\n    \"modules.v1\" = %q\n  }\n}\n", host, address)
		}
	}
	return blocks.String()
}

// environment returns env, and the entries that point the engine at the relay. Direct has the providers that go past it.
func (s setup) environment(module providers.Module, env, direct []string) ([]string, error) {
	module.Env = slices.Concat(module.Env, env) // The cache may have named a configuration of its own.
	own, err := providers.ReadCLIConfig(module)
	if err != nil {
		return nil, err
	}
	entry, err := own.WriteWith(s.installation(direct), s.hostBlocks)
	return slices.Concat(env, s.trust, []string{entry}), err
}

// installation returns the inside of a provider_installation block. That turns off the implied folders, so it names them.
func (s setup) installation(direct []string) string {
	if !s.hasProviders() {
		return ""
	}
	var text strings.Builder
	for _, folder := range s.impliedFolders {
		fmt.Fprintf(&text, "  filesystem_mirror {\n    path = %q\n  }\n", folder)
	}
	excluded := list(slices.Concat(s.impliedProviders, direct))
	if s.folder != "" {
		fmt.Fprintf(&text, "  filesystem_mirror {\n    path = %q\n    exclude = %s\n  }\n", s.folder, excluded)
	} else {
		fmt.Fprintf(&text, "  network_mirror {\n    url = %q\n    exclude = %s\n  }\n", s.mirrorURL, excluded)
	}
	if len(direct) > 0 {
		fmt.Fprintf(&text, "  direct {\n    include = %s\n  }\n", list(direct))
	}
	return text.String()
}

func list(items []string) string {
	quoted := make([]string, len(items))
	for n, item := range items {
		quoted[n] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
