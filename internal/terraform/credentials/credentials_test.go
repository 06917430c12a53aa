package credentials

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
)

func setToken(t *testing.T, path string) string {
	t.Helper()
	file, err := Read(path)
	require.NoError(t, err)
	file.Set("state.invalid", "new")
	require.NoError(t, file.Save())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestAllElseInTheFileIsKept(t *testing.T) {
	t.Parallel()
	const before = "{\r\n" + `"credentials": {"other.invalid": {"token": "theirs", "n": 12345678901234567890}, "State.Invalid:443": {"token": "old", "org": "é"}}, "more": [1]}`
	const after = `{"credentials": {"other.invalid": {"token": "theirs", "n": 12345678901234567890}, "state.invalid": {"token": "new", "org": "é"}}, "more": [1]}`
	for how, saved := range fixture.Encodings([]byte(before)) {
		path := filepath.Join(t.TempDir(), fileName)
		require.NoError(t, os.WriteFile(path, saved, 0o600))
		text := setToken(t, path)
		require.JSONEq(t, after, text, how)
		require.Contains(t, text, "12345678901234567890")
	}
}

func TestAFileWithoutCredentials(t *testing.T) {
	t.Parallel()
	const want = `{"credentials": {"state.invalid": {"token": "new"}}}`
	path := filepath.Join(t.TempDir(), "new", fileName)
	require.JSONEq(t, want, setToken(t, path))
	for _, text := range []string{"", " \n", "{}", "null", `{"credentials": null}`, `{"credentials": {"state.invalid": null}}`} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		require.JSONEq(t, want, setToken(t, path), text)
	}
}

func TestAFileThatIsNotUnderstoodIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), fileName)
	for _, text := range []string{`{"credentials": {"a": {"token": planted`, `credentials "a" {}`, `{"credentials": [{"a": {}}]}`, `[]`} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Read(path)
		require.ErrorContains(t, err, "was left alone", text)
		require.NotContains(t, err.Error(), "planted")
	}
}

func TestALinkStaysALinkAndTheTokenIsPrivate(t *testing.T) {
	t.Parallel()
	target, link := filepath.Join(t.TempDir(), "dotfile"), filepath.Join(t.TempDir(), fileName)
	require.NoError(t, os.WriteFile(target, nil, 0o644))
	require.NoError(t, os.Symlink(target, link))
	setToken(t, link)
	info, err := os.Stat(target)
	require.NoError(t, err)
	require.NotZero(t, info.Size())
	require.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestOnlyTheSameTokenIsForgotten(t *testing.T) {
	t.Parallel()
	file, err := Read(filepath.Join(t.TempDir(), fileName))
	require.NoError(t, err)
	file.Set("a", "later")
	require.False(t, file.Forget("a", "earlier"))
	require.False(t, file.Forget("b", "later"))
	require.True(t, file.Forget("a", "later"))
	require.Empty(t, file.hosts)
}

func TestHosts(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{"state.invalid", "127.0.0.1:14443"}, Hosts([]string{
		"https://State.Invalid:443", "https://127.0.0.1:14443", "http://plain.invalid", "https://proxy.invalid/tfstate",
		"https://[::1]:14443", "https://under_score.invalid", "https://xn--bcher-kva.invalid", "https://a..invalid",
	}))
}

func TestTofusOwnFolderIsNotHidden(t *testing.T) {
	home, base := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", base)
	requireIn := func(dir string, wantOnlyTofu bool) {
		path, onlyTofu, err := Path()
		require.NoError(t, err)
		require.Equal(t, filepath.Join(dir, fileName), path)
		require.Equal(t, wantOnlyTofu, onlyTofu)
	}
	shared, tofus := filepath.Join(home, ".terraform.d"), filepath.Join(base, "opentofu")
	requireIn(shared, false)
	require.NoError(t, os.Mkdir(tofus, 0o700))
	requireIn(tofus, true)
	require.NoError(t, os.Mkdir(shared, 0o700))
	requireIn(shared, false)
}
