package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/go-version"

	"tfstate/internal/host/lazyregexp"
)

const (
	versionTimeout = time.Minute
	// smallestEngine is well under the size of any release, and over that of a compiled shim.
	smallestEngine = 30 << 20
)

var versionLine = lazyregexp.New(`(?m)^(?:Terraform|OpenTofu) v(\S+)`)

// versionOf returns an engine's version. Asking takes a process, so the answer is saved under the engine's Identity.
func (f Finder) versionOf(ctx context.Context, binary Binary) (*version.Version, error) {
	if f.Dir == "" || mayBeShim(binary) {
		return askVersion(ctx, binary.Path, f.ModuleDir)
	}
	file := filepath.Join(f.answersDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(binary.Identity))))
	if text, err := os.ReadFile(file); err == nil {
		if saved, err := version.NewVersion(string(text)); err == nil {
			return saved, nil
		}
	}
	answer, err := askVersion(ctx, binary.Path, "")
	if err != nil {
		return nil, err
	}
	// If the answer cannot be saved, the next run asks again.
	_ = os.MkdirAll(filepath.Dir(file), 0o700)
	_ = renameio.WriteFile(file, []byte(answer.String()), 0o600)
	return answer, nil
}

func (f Finder) answersDir() string { return filepath.Join(f.Dir, "versions") }

// mayBeShim reports whether binary may be the shim of a version manager, whose version changes while the file does
// not. A shim is a link to another program, a small program, or a script.
func mayBeShim(binary Binary) bool {
	target, err := filepath.EvalSymlinks(binary.Path)
	if err != nil || !strings.Contains(filepath.Base(target), binary.Name) {
		return true
	}
	file, err := os.Open(target)
	if err != nil {
		return true
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() < smallestEngine {
		return true
	}
	var magic [2]byte
	_, err = io.ReadFull(file, magic[:])
	return err != nil || string(magic[:]) == "#!"
}

// askVersion runs an engine's version command in dir, without the user's settings and without its check for updates.
func askVersion(ctx context.Context, path, dir string) (*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	for {
		cmd := exec.CommandContext(ctx, path, "version")
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=", "TF_CLI_ARGS_version=", "TF_CLI_CONFIG_FILE="+os.DevNull)
		cmd.WaitDelay = time.Second
		out, err := cmd.Output()
		if errors.Is(err, syscall.ETXTBSY) {
			// A child that another goroutine forked while we wrote the file holds it open until its own exec.
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("its version command failed: %w", err)
		}
		match := versionLine().FindSubmatch(out)
		if match == nil {
			return nil, errors.New("its version command printed no version")
		}
		return version.NewVersion(string(match[1]))
	}
}
