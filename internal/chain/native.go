package chain

import (
	"net/url"
	"strings"
	"time"

	"tfstate/internal/auth/acl"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/tfconfig"
)

// This file decodes the top-level keys of tfstate's own format.

// DefaultPool is the pool of chains and workers that name none.
const DefaultPool = "default"

var poolName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckPool fails unless every kind of worker can have a pool of this name.
func CheckPool(name string) error {
	if !poolName().MatchString(name) {
		return mistake("a pool cannot be named %.80q", name).
			Hint("its name is up to 63 letters, digits and . _ -, and begins with a letter or a digit")
	}
	return nil
}

var defaultPolicy = Policy{PollInterval: time.Minute, Pool: DefaultPool}

const (
	maxRetries = 10
	maxReads   = 64
	maxNotify  = 16
	maxURL     = 2048
)

func (d decoder) native(chain *Chain, doc Value) {
	known := d.chainKeys(chain)
	known["instances"] = ignore // it has been taken out, and is here for the hint about an unknown key
	d.object("the chain", doc, known)
	d.warnOfPlaceholder(chain.Vars)
}

func (d decoder) chainKeys(chain *Chain) keys {
	policy := &chain.Policy
	return keys{
		"apiVersion": ignore,
		"name":       d.into(&chain.Chain),
		"engine":     func(f Field) { chain.Engine = d.choice(f, tfconfig.Terraform, tfconfig.Tofu) },
		"engineVersion": func(f Field) {
			chain.EngineVersion = d.text(f)
			d.Add(f.Line, install.CheckConstraint(chain.EngineVersion))
		},
		"vars":    func(f Field) { chain.Vars = d.fields(f) },
		"modules": func(f Field) { d.modules(chain, f) },
		"env": func(f Field) {
			chain.env = d.environment(f)
			chain.NeedsNewRelease = true
		},
		"workspace": func(f Field) {
			chain.workspace = d.workspace(f)
			chain.NeedsNewRelease = true
		},

		"approval": func(f Field) {
			approval := d.choice(f, ApprovalAuto, ApprovalDestructive, ApprovalManual)
			policy.ManualApproval = approval == ApprovalManual
			policy.DestructiveApproval = approval == ApprovalDestructive
		},
		"selfApproval":     func(f Field) { policy.NoSelfApproval = !d.boolean(f) },
		"protected":        func(f Field) { policy.Protected = d.boolean(f) },
		"retries":          func(f Field) { policy.Retries = d.count(f, maxRetries) },
		"onDestroyFailure": func(f Field) { policy.DropIfDestroyFails = d.choice(f, "keep", "release") == "release" },
		"pollInterval":     func(f Field) { policy.PollInterval = d.interval(f) },
		"driftInterval": func(f Field) {
			if f.Value.text != "never" {
				policy.DriftInterval = d.interval(f)
			}
		},
		"pool": func(f Field) {
			policy.Pool = d.text(f)
			d.Add(f.Line, CheckPool(policy.Pool))
		},
		"reads":        func(f Field) { policy.Reads = d.reads(f) },
		"notify":       func(f Field) { policy.Notify = d.notifications(f) },
		"pullRequests": func(f Field) { policy.PullRequests = d.pullRequests(f) },
	}
}

func (d decoder) modules(chain *Chain, f Field) {
	if f.Value.kind != kindList && f.Value.kind != kindNull {
		d.Add(f.Line, mistake("modules takes a list").Hint("begin each module with `- name: …`"))
	}
	// One module too many is enough for link to report the limit.
	for _, item := range f.Value.items[:min(len(f.Value.items), MaxModules+1)] {
		chain.Modules = append(chain.Modules, d.module(chain, item))
	}
}

func (d decoder) reads(f Field) []string {
	var patterns []string
	for _, text := range d.expandAll(d.texts(f)) {
		grant, err := acl.ParseGrant("read:" + text)
		if err != nil || strings.HasPrefix(grant.Pattern, acl.SecretPrefix) {
			d.Add(f.Line, mistake("%.80q is no pattern of states", text).Hint("write one such as shared/*"))
		}
		patterns = append(patterns, grant.Pattern)
	}
	if len(patterns) > maxReads {
		d.Add(f.Line, mistake("reads may have at most %d patterns", maxReads))
	}
	return patterns
}

func (d decoder) notifications(f Field) []Notification {
	var all []Notification
	for _, item := range d.items(f) {
		if item.kind != kindMapping {
			d.Add(item.line, mistake("each entry of notify needs the key url").Hint("write `- url: https://…` on a line below `notify:`"))
			continue
		}
		all = append(all, d.notification(item))
	}
	if len(all) > maxNotify {
		d.Add(f.Line, mistake("notify may have at most %d entries", maxNotify))
	}
	return all
}

func (d decoder) notification(item Value) (webhook Notification) {
	d.object("notify", item, keys{
		"url": func(f Field) {
			if f.Value.kind == kindMapping {
				webhook.URLFrom = d.secretReference(f)
				return
			}
			d.into(&webhook.URL)(f)
		},
		"secret": func(f Field) { webhook.Secret = d.secretReference(f) },
		"format": func(f Field) {
			webhook.Format = strings.TrimPrefix(d.choice(f, "tfstate", FormatTeams, FormatGoogleChat), "tfstate")
		},
	})
	if item.get("url").kind != kindMapping && !isWebhookURL(webhook.URL) {
		// The message does not quote the address, since a chat's webhook has its secret in the path.
		d.Add(item.line, mistake("a notification needs a url that begins with https:// or http://, of up to 2,048 bytes"))
	}
	return webhook
}

func isWebhookURL(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	isHTTP := parsed.Scheme == "https" || parsed.Scheme == "http"
	return isHTTP && parsed.Hostname() != "" && len(address) <= maxURL
}
