//go:build dist && linux

package e2e

import (
	"context"
	"debug/elf"
	"debug/macho"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func unpacked(t *testing.T, platform string) string {
	dir := t.TempDir()
	sh(t, `tar -xzf "$1" -C "$2" --strip-components 1`, built(t, "dist", "*_"+platform+".tar.gz"), dir)
	return dir
}

// servesAnApply has real tofu store a state in a server that this command starts.
func servesAnApply(t *testing.T, m *member, command ...string) {
	m.command = command
	m.start()
	m.waitReady()
	w := m.workspace("tofu", m.token("t", "write:app"), "app", resource("one"))
	w.apply()
	w.requireNoChanges()
	require.Len(t, m.history("app"), 1)
}

func TestDistArchives(t *testing.T) {
	require.Equal(t, 8, strings.Count(sh(t, `cd "$1" && sha256sum -c SHA256SUMS`, filepath.Join(repository, "dist")), ": OK"))
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		file, err := elf.Open(filepath.Join(unpacked(t, "linux_"+arch), "tfstate"))
		require.NoError(t, err)
		require.Equal(t, machine, file.Machine)
		require.Nil(t, file.Section(".interp"), "it is static")
		require.NoError(t, file.Close())
	}
	for arch, cpu := range map[string]macho.Cpu{"amd64": macho.CpuAmd64, "arm64": macho.CpuArm64} {
		file, err := macho.Open(filepath.Join(unpacked(t, "darwin_"+arch), "tfstate"))
		require.NoError(t, err)
		require.Equal(t, cpu, file.Cpu)
		require.NoError(t, file.Close())
	}
	dir := unpacked(t, "linux_"+runtime.GOARCH)
	servesAnApply(t, newLone(t), filepath.Join(dir, "tfstate"))
	for _, file := range []string{"docs/install.md", "config/tfstate.yaml", "config/prometheus/alerts.yml", "systemd/tfstate.service"} {
		require.FileExists(t, filepath.Join(dir, file))
	}
	require.Contains(t, sh(t, `MANWIDTH=200 man -l "$1/man/tfstate-token-create.1.gz"`, dir), "write:prod/*")
	require.Contains(t, sh(t, `bash -c '. "$0/completions/tfstate.bash"; complete -p tfstate' "$1"`, dir), "__start_tfstate")
}

func TestDistGoInstall(t *testing.T) {
	origin, _ := filepath.Abs(repository)
	dir := t.TempDir()
	sh(t, `git clone -q "file://$1" "$2/clone" && cd "$2/clone" && GOBIN="$2" go install .`, origin, dir)
	servesAnApply(t, newLone(t), filepath.Join(dir, "tfstate"))
}

func TestDistRPM(t *testing.T) {
	rpm, root := built(t, "dist", "*_"+runtime.GOARCH+".rpm"), t.TempDir()
	require.Contains(t, sh(t, `rpm -qp --queryformat '[%{FILENAMES} %{FILEFLAGS:fflags}\n]' "$1"`, rpm), "/etc/tfstate/tfstate.yaml cn\n")
	require.Contains(t, sh(t, `rpm -qp --scripts "$1"`, rpm), "systemd-sysusers")
	sh(t, `rpm --root "$2" --install --nodeps --noscripts "$1"; cd "$2/usr"; test -s lib/systemd/system/tfstate.service -a -s share/man/man1/tfstate.1.gz`, rpm, root)
	servesAnApply(t, newLone(t), filepath.Join(root, "usr/bin/tfstate"))
}

func TestDistContainer(t *testing.T) {
	dir, storage := unpacked(t, "linux_"+runtime.GOARCH), t.TempDir()
	buildah := []string{"buildah", "--root", storage + "/root", "--runroot", storage + "/run", "--storage-driver", "vfs"}
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), buildah[0], append(buildah[1:], args...)...)
		cmd.Dir = dir
		return strings.TrimSpace(succeeded(t, start(t, cmd)()))
	}
	run("build", "--isolation", "chroot", "-f", "packaging/Containerfile", "-t", "tfstate", ".")
	require.Equal(t, "65532:65532 [/tfstate] [serve]", run("inspect", "--format", "{{with .OCIv1.Config}}{{.User}} {{.Entrypoint}} {{.Cmd}}{{end}}", "tfstate"))
	container := run("from", "--pull-never", "tfstate")

	// It runs as the image's user, with nothing but the image around it.
	m := newLone(t)
	root := run("mount", container)
	cmd := exec.CommandContext(context.Background(), tool(t, "chroot"), "--userspec", "65532:65532", root, "/tfstate", "serve", "--listen", m.address())
	cmd.Env = strings.Fields(run("inspect", "--format", "{{range .OCIv1.Config.Env}}{{.}} {{end}}", "tfstate"))
	sh(t, `ln -s "$1/home/tfstate/.local/share/tfstate" "$2"`, root, m.dir())
	m.launch(cmd)
	m.waitReady()
	w := m.workspace("tofu", m.token("t", "write:app"), "app", resource("one"))
	w.apply()
	w.requireNoChanges()
	m.stop()
}
