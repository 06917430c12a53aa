# Every setting of `tfstate serve --config FILE`, with its default.
#
# A flag beats a variable, which beats this file. A setting's variable is its
# path in capitals: TFSTATE_LIMITS_STATE_SIZE for state_size under limits.
# Relative paths here start at this file's folder. Durations take s, m, h and d.
# docs/reference/settings.md is made from the comments below.

# This member's name. The default is the host name, up to its first dot. If
# `members` does not have that, it is the entry with one of this machine's IP addresses.
name:

# Where the database, ca.pem and admin.token are kept.
# The default is `$XDG_DATA_HOME/tfstate`, or `~/.local/share/tfstate`.
# If the settings are in `/etc/tfstate/tfstate.yaml`, it is `/var/lib/tfstate`.
data_dir:

# The API's address. `:14443` listens on all addresses.
# The default is `127.0.0.1:14443`, or this member's entry in `members`.
# If that entry is a host name, the member listens on all addresses.
listen:

# The file from `tfstate keygen`. With one, an empty member waits for
# `tfstate cluster init`. By default, `cluster.key` is made in the data directory.
# If the settings are in `/etc/tfstate/tfstate.yaml`, the default is `/etc/tfstate/cluster.key`.
key_file:

# The cluster, the same on every member. Each uses its port and the next one up.
#   members:
#     - a=10.0.0.1:14443
#     - b=10.0.0.2:14443
#     - c=10.0.0.3:14443
members:

# An address that serves /metrics over plain HTTP, without a token.
metrics_listen:

# When to compress a state for a client that asks: `always`, `never` or `auto`.
# `auto` skips loopback clients, encrypted states and those under 1 KiB.
gzip: auto

# How often retention, the chunk collector and compaction run.
upkeep_interval: 5m

tls:
  # Serves plain HTTP to clients. Members always use TLS between themselves.
  disabled: false
  # A PEM file with your own certificate. Changes are picked up within a second.
  certificate:
  # A PEM file with the private key of that certificate.
  key:
  # More names for the built-in certificate, such as `[state.example.com, 10.0.0.9]`.
  names:
  # How long built-in certificates last. They are replaced after a third of it.
  lifetime: 30d

auth:
  # Asks for no token. Whoever can connect may then do anything.
  disabled: false
  # A YAML file of `user: password`, or a bcrypt hash, whose users work beside
  # tokens. It is read again when it changes.
  basic_file:
  # Issuers whose JWTs work as tokens; docs/guide/ci.md has an entry for each forge.
  #   oidc:
  #     - name: gitlab                        # as the audit log shows it
  #       issuer: https://gitlab.example.com  # exactly the iss claim
  #       audience: tfstate
  #       jwks_url:                           # default: found by discovery
  #       jwks_file:                          # the keys, if it is not to be contacted
  #       ca_file:                            # default: this machine's authorities
  #       overtime: 12h                       # for an expired JWT to finish its apply
  #       rules:
  #         - when: {project_path: "infra/${project}", ref: main, ref_type: branch, ref_protected: true}
  #           grants: ["write:prod/${project}/*"]
  oidc: []
  # An OpenID Connect provider through which people log in; see docs/guide/sso.md.
  #   sso:
  #     issuer: https://git.example.com   # exactly the iss claim
  #     client_id: tfstate
  #     client_secret_file: sso.secret    # leave it out for a public client
  #     scopes:                           # default: profile, email, and groups if it has that
  #     name_claim: preferred_username    # as the audit log shows a person
  #     token_url:                        # default: found by discovery
  #     jwks_url:                         # default: found by discovery
  #     ca_file:                          # default: this machine's authorities
  #     rules:
  #       - when: {groups: "acme:ops"}
  #         grants: ["write:*"]
  sso:
  # How long after a login its sessions expire. The console's last 12 hours at most.
  session_lifetime: 7d
  client_certificates:
    # A PEM file with the authority that signs client certificates. They work beside tokens.
    ca_file:
    # A file of revoked certificates: serial numbers, one to a line, or PEM revocation lists.
    # Additions are picked up within a second.
    revoked_file:
    # The grants that a certificate gets. The rules are written as for an issuer,
    # with the claims cn, o, ou, dns, email, uri and serial.
    #   rules:
    #     - when: {ou: platform}
    #       grants: ["write:*"]
    rules: []

# Lets POST /termination stop this process, as a sidecar needs.
remote_termination: false

# These store the states in an etcd that you run, and start no member.
# Their paths are relative to the working directory.
etcd_client:
  # The addresses of that etcd. A file that has them gets the defaults of
  # terraform-backend-etcd: see docs/operate/external-etcd.md.
  endpoints: []
  auth:
    # A PEM file with the authority that signed that etcd's certificate.
    ca_cert:
    # A PEM file with the certificate to log in with.
    client_cert:
    # A PEM file with the private key of that certificate.
    client_key:
    # A YAML file with the `username` and `password` to log in with.
    password_auth:
  # How long to wait for that etcd at the start.
  connection_timeout: 2m
  # How long to wait for that etcd in a request. The default is `cluster.hold`.
  request_timeout:
  # Begins every key that tfstate keeps there.
  prefix: _tfstate/

# These are about the key that Terraform's etcdv3 backend has left in an external etcd.
legacy_support:
  # Serves that key if there is no other state.
  read: false
  # Deletes that key after a write.
  clear: false
  # Looks for `KEY/default` rather than `KEYdefault`.
  add_slash: false

history:
  # How long a version is kept after it was replaced.
  keep_for: 90d
  # How many of the newest versions are kept, however old they are. Resolved refused
  # writes are counted apart. Unresolved ones are always kept.
  keep_versions: 100
  # How long a deleted state can be restored.
  keep_deleted_for: 30d

audit:
  # How long an entry stays in the audit log.
  keep_for: 365d
  # How large the audit log may grow. Near that, the credentials with the most entries lose
  # their oldest. The default is a sixteenth of `cluster.quota`, and the least is 256KiB.
  max_size:

limits:
  # The size of the largest state. It may be at most 1GiB.
  state_size: 256MiB
  # How many uploads may be in progress at once. Each takes up to about 5 MiB of memory.
  # More wait for as long as `cluster.hold`, and are then told to retry. Credentials share them.
  uploads: 64
  # The longest that one upload may take.
  upload_time: 15m

cluster:
  # Where to listen for other members, if NAT makes that differ from this
  # member's entry. The default is as for `listen`, on the next port up.
  peer_listen:
  # How long members wait for a silent leader. Raise it for slow disks or links.
  election_timeout: 1s
  # How long a request is held while there is no leader, before it gets 503.
  hold: 15s
  # How long a joining member may be silent before it is evicted.
  join_timeout: 2m
  # The size of the largest database. Give every member the same. History is pruned
  # early from 70% of it, and a credential that is growing is refused from 85%.
  quota: 8GiB
  # With less disk free than this on a majority, new applies are refused.
  min_free_disk: 256MiB

backup:
  # Where this member's backups go. Choose another disk, such as an NFS mount,
  # which all members may share. The default is `backups` in the data directory.
  dir:
  # How often a backup is made.
  interval: 6h
  # How many of its own backups each member keeps.
  keep: 28
  # Turns scheduled backups off. The off-site copy goes on.
  disabled: false
  # Up to 8 places to which the leader sends every change within 10 seconds.
  # Give all members the same list. docs/operate/offsite.md explains it.
  #   offsite:
  #     - url: s3://bucket/prefix?endpoint=https://s3.example.com
  #       credentials_file:  # default: the AWS_* variables
  #       ca_file:           # default: this machine's authorities
  #       keep_for: 30d      # how far back it can be restored
  #       prune: true        # false if the members may not remove objects
  #     - url: sftp://backup@nas/tfstate
  #       key_file:          # a private SSH key; default: that in ~/.ssh
  #       host_key:          # the server's; default: that in ~/.ssh/known_hosts
  #     - url: file:///mnt/nas/tfstate
  offsite: []

# This member's own worker. Inside the member, its modules could read the cluster
# key, so there it takes only chains that were submitted with `admin:*`.
worker:
  # Whether there is such a worker: `true`, `false` or `auto`. With `auto`, there is one
  # only if tokens are asked for. Inside the member, `auto` also needs `members` to be empty.
  enabled: auto
  # A directory in which to leave a token and these settings for
  # `tfstate chain worker --handover`, which runs as another user. Only this member
  # may write to it, and only that user read it. The packaged service sets it.
  handover:
  # The pool whose chains it runs.
  pool: default
  # Where modules are copied and run. The default is `~/.local/state/tfstate`.
  dir:
  # How many runs may be under way.
  concurrency: 2
  # How long one run may take.
  run_timeout: 2h
  # At a stop, how long runs may go on before they are interrupted.
  drain: 10s
  # More variables of this process's environment for modules to inherit.
  pass_env: []

mirror:
  # Whether the mirror fetches a provider or an engine that it lacks, when someone
  # asks for it. Give every member the same.
  upstream: false
  # The only hosts that it may fetch from, redirects included: `HOST`, `HOST:PORT` or `*.DOMAIN`.
  allowed_hosts: [registry.terraform.io, registry.opentofu.org, releases.hashicorp.com, get.opentofu.org, github.com, "*.githubusercontent.com"]
  # The most that the archives may take together, on each member's disk.
  max_size: 20GiB
  # More addresses that stand for this cluster in a module's source, such as that of
  # a load balancer: `HOST` or `HOST:PORT`. The members' own addresses always do.
  module_hosts: []

# Where this member's worker installs terraform and tofu from. `mirror.upstream` fetches them there too.
engine_mirror:
# A file with the OpenPGP key that signs `engine_mirror`.
engine_mirror_key:
# A folder or an address that has the providers, for this member's worker.
provider_mirror:

notify:
  # Where the notifications of submitted chains may go: `HOST`, `HOST:PORT` or
  # `*.DOMAIN`. Give every member the same.
  allowed_hosts: []

git:
  # Where the repositories and forges of submitted chains may be: `HOST`, `HOST:PORT` or
  # `*.DOMAIN`. If it is empty, they may be anywhere. Give every member the same.
  allowed_hosts: []

log:
  # The least level to log: `debug`, `info`, `warn` or `error`. `debug` logs every request.
  level: info
  # The form of a log line: `text` or `json`.
  format: text
