package providers

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"tfstate/internal/problem"
)

// The hosts that the engines put before a short address such as hashicorp/random.
const (
	terraformHost = "registry.terraform.io"
	TofuHost      = "registry.opentofu.org"
)

// FullAddress returns a provider's address with its host and its namespace, in lower case, as the engine understands it.
func FullAddress(address, engine string) string {
	address = strings.ToLower(address)
	if !strings.Contains(address, "/") {
		address = "hashicorp/" + address
	}
	switch {
	case strings.Count(address, "/") > 1:
		return address
	case engine == "tofu":
		return TofuHost + "/" + address
	}
	return terraformHost + "/" + address
}

const mirrorHint = "name a folder that `terraform providers mirror` has filled, or the https:// URL of a network mirror"

// mirror is where providers come from: a folder, a network mirror, or neither.
type mirror struct{ folder, url string }

// CheckMirror returns an error unless mirror can be a Cache's Mirror, without contacting it.
func CheckMirror(mirror string) error {
	_, err := parseMirror(mirror)
	return err
}

func parseMirror(setting string) (mirror, error) {
	switch {
	case setting == "":
		return mirror{}, nil
	case strings.Contains(setting, "://"):
		return parseNetworkMirror(setting)
	}
	folder, err := filepath.Abs(setting)
	if err != nil {
		return mirror{}, unreadableMirror(err)
	}
	if _, err := os.ReadDir(folder); err != nil {
		return mirror{}, unreadableMirror(err)
	}
	return mirror{folder: folder}, nil
}

func unreadableMirror(err error) error {
	return problem.New(problem.Invalid, "cannot read the provider mirror: %w", err).Hint(mirrorHint)
}

// parseNetworkMirror does not quote the URL in its errors, since it may hold a password.
func parseNetworkMirror(setting string) (mirror, error) {
	parsed, err := url.Parse(setting)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return mirror{}, problem.New(problem.Invalid, "the provider mirror is not an https:// URL, the only kind that the engines accept").
			Hint(mirrorHint)
	}
	if strings.ContainsAny(setting, "@?#") {
		return mirror{}, problem.New(problem.Invalid, "the provider mirror's URL holds credentials or a query, which the engines would print").
			Hint("put a token in TF_TOKEN_<host>, or in a credentials block of the engine's CLI configuration")
	}
	return mirror{url: strings.TrimRight(parsed.String(), "/") + "/"}, nil
}

// configure returns the arguments and environment entries that make init use only the mirror.
func (m mirror) configure(module Module, work string) (args, env []string, err error) {
	switch {
	case m.url != "":
		config, err := ReadCLIConfig(module)
		if err != nil {
			return nil, nil, err
		}
		entry, err := config.WriteWith(fmt.Sprintf("  network_mirror {\n    url = %q\n  }\n", m.url), "")
		return nil, []string{entry}, err
	case m.folder != "":
		links := filepath.Join(work, "mirror")
		if err := linkOtherEnginesProviders(m.folder, links, module.Engine); err != nil {
			return nil, nil, unusable(err)
		}
		return []string{"-plugin-dir=" + m.folder, "-plugin-dir=" + links}, nil, nil
	}
	return nil, nil, nil
}

// linkOtherEnginesProviders lets a folder that was filled for one engine serve the other. For each provider that the
// folder has only under the other engine's host, it makes links under this engine's host, in the new folder links.
// The engines follow a link only at the end of a path, so each archive or unpacked package gets its own.
func linkOtherEnginesProviders(folder, links, engine string) error {
	own, other := terraformHost, TofuHost
	if engine == "tofu" {
		own, other = other, own
	}
	if err := os.Mkdir(links, 0o700); err != nil {
		return err
	}
	for _, provider := range glob(filepath.Join(folder, other), "*/*") {
		if exists(filepath.Join(folder, own, provider)) {
			continue
		}
		dir := filepath.Join(folder, other, provider)
		for _, found := range append(glob(dir, "*.zip"), glob(dir, "*/*_*")...) {
			if err := link(filepath.Join(dir, found), filepath.Join(links, own, provider, found)); err != nil {
				return err
			}
		}
	}
	return nil
}
