# `make dist` builds all of this into dist/, and publishes nothing.
version: 2
project_name: tfstate

before:
  hooks:
    - go run ./packaging/manuals .tools/manuals

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X tfstate/internal/cli.release={{ .Version }}"]

archives:
  - name_template: "tfstate_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    builds_info: &by-root {owner: root, group: root}
    files:
      - {src: README.md, info: *by-root}
      - {src: docs, info: *by-root}
      - {src: config, info: *by-root}
      - {src: systemd/*, dst: systemd, info: *by-root}
      - {src: packaging/Containerfile, info: *by-root}
      - {src: .tools/manuals/man/*, dst: man, info: *by-root}
      - {src: .tools/manuals/completions/*, dst: completions, info: *by-root}

nfpms:
  - formats: [deb, rpm]
    file_name_template: "tfstate_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    maintainer: tfstate <tfstate@localhost>
    section: admin
    description: |-
      state backend for Terraform and OpenTofu
      It stores state sealed and with its history, runs chains of modules, and
      makes a highly available cluster of three machines with nothing else to run.
    # 247 is the first with credentials.
    overrides:
      deb: {dependencies: ["systemd (>= 247)"]}
      rpm: {dependencies: ["systemd >= 247"]}
    recommends: [ca-certificates]
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove
      postremove: packaging/postremove
    contents:
      # The files under /etc never change after their first release, or dpkg would stop an upgrade to ask about them.
      - {src: packaging/tfstate.yaml, dst: /etc/tfstate/tfstate.yaml, type: config|noreplace, file_info: {mode: 0644}}
      - {src: packaging/network.env, dst: /etc/tfstate/network.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: packaging/worker.env, dst: /etc/tfstate/worker.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: systemd/*.service, dst: /usr/lib/systemd/system/}
      - {src: systemd/sysusers.conf, dst: /usr/lib/sysusers.d/tfstate.conf}
      - {src: systemd/tmpfiles.conf, dst: /usr/lib/tmpfiles.d/tfstate.conf}
      - {src: config, dst: /usr/share/tfstate, type: tree}
      - {src: README.md, dst: /usr/share/doc/tfstate/README.md}
      - {src: docs, dst: /usr/share/doc/tfstate/docs, type: tree}
      # The manual's links to ../config lead here.
      - {src: ../../tfstate, dst: /usr/share/doc/tfstate/config, type: symlink}
      - {src: .tools/manuals/man/*, dst: /usr/share/man/man1/}
      - {src: .tools/manuals/completions/tfstate.bash, dst: /usr/share/bash-completion/completions/tfstate}
      - {src: .tools/manuals/completions/tfstate.fish, dst: /usr/share/fish/vendor_completions.d/tfstate.fish}
      - {src: .tools/manuals/completions/_tfstate, dst: /usr/share/zsh/vendor-completions/_tfstate, packager: deb}
      - {src: .tools/manuals/completions/_tfstate, dst: /usr/share/zsh/site-functions/_tfstate, packager: rpm}

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true

release:
  disable: true
