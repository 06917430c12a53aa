package target_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target"
	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/config"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
)

func names(t *testing.T, opened target.Target, dir, after string) (names []string) {
	t.Helper()
	listed, err := opened.List(t.Context(), dir, after)
	require.NoError(t, err)
	for _, o := range listed {
		require.False(t, o.Stored.IsZero())
		names = append(names, o.Name)
	}
	slices.Sort(names)
	return names
}

// checkContract is what the interface promises, of every kind of target.
func checkContract(t *testing.T, settings config.OffsiteTarget) {
	opened, ctx := targettest.Open(t, settings), t.Context()
	require.Empty(t, names(t, opened, "", ""))
	content := fixture.Random(1, 1<<20+1)
	for _, name := range []string{"a/x/1", "a/x/2", "a/xy/1"} {
		require.NoError(t, opened.Put(ctx, name, content))
	}
	require.Equal(t, []string{"a/x/1", "a/x/2", "a/xy/1"}, names(t, opened, "", ""))
	require.Equal(t, []string{"a/x/2"}, names(t, opened, "a/x", "a/x/1"))
	require.Empty(t, names(t, opened, "b/x", ""))
	checkListLimit(t, settings)
	got, err := opened.Get(ctx, "a/x/1")
	require.NoError(t, err)
	require.True(t, slices.Equal(content, got))

	for range 2 {
		require.NoError(t, opened.Remove(ctx, "a/x/1"))
	}
	_, err = opened.Get(ctx, "a/x/1")
	require.Equal(t, problem.NotFound, problem.KindOf(err))
}

// checkListLimit is for a target with two objects in a/x, and a third elsewhere.
func checkListLimit(t *testing.T, settings config.OffsiteTarget) {
	limited, err := target.OpenWithListLimit(settings, 2)
	require.NoError(t, err)
	defer limited.Close()
	_, err = limited.List(t.Context(), "", "")
	require.ErrorContains(t, err, "more than the limit of 2 objects")
	require.Equal(t, problem.TooLarge, problem.KindOf(err))
	require.Len(t, names(t, limited, "a/x", ""), 2)
	require.Len(t, names(t, limited, "", "a/x/1"), 2)
}

func TestAFolder(t *testing.T) {
	t.Parallel()
	settings := targettest.Folder(t)
	require.NoError(t, os.MkdirAll(filepath.Join(settings.URL.Path, ".snapshot"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(settings.URL.Path, ".snapshot", "old"), nil, 0o600))
	checkContract(t, settings)
}

func TestAServerThatNeverAnswersIsGivenUpWithTheContext(t *testing.T) {
	t.Parallel()
	keyFile, hostKey := targettest.NewSSHKey(t)
	credentials := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(credentials, []byte("[default]\naws_access_key_id = a\naws_secret_access_key = b\n"), 0o600))
	for _, start := range []string{"sftp://backup@", "s3://bucket?endpoint=http://"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		url := start + listener.Addr().String()
		if start == "sftp://backup@" {
			url += "/tfstate"
		}
		settings := targettest.Settings(t, url)
		settings.KeyFile, settings.HostKey, settings.CredentialsFile = keyFile, hostKey, credentials
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			if conn, err := listener.Accept(); err == nil {
				context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			}
		}()
		_, err = targettest.Open(t, settings).List(ctx, "", "")
		require.ErrorIs(t, err, context.Canceled)
	}
}

func TestBadCredentialsAreRefusedWithoutBeingShown(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SHARED_CREDENTIALS_FILE", "AWS_PROFILE"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	junk := filepath.Join(t.TempDir(), "junk")
	require.NoError(t, os.WriteFile(junk, []byte("hunter2\n"), 0o600))
	otherProfile := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(otherProfile, []byte("[work]\naws_access_key_id = a\naws_secret_access_key = hunter2\n"), 0o600))
	keyFile, _ := targettest.NewSSHKey(t)
	s3 := targettest.Settings(t, "s3://bucket?endpoint=http://127.0.0.1:1").URL
	sftp := targettest.Settings(t, "sftp://backup@127.0.0.1:1/tfstate").URL
	for cause, settings := range map[string]config.OffsiteTarget{
		"there are no credentials":       {URL: s3},
		"is not in the format of":        {URL: s3, CredentialsFile: junk},
		"no credentials for the profile": {URL: s3, CredentialsFile: otherProfile},
		"junk-missing":                   {URL: s3, CredentialsFile: junk + "-missing"},
		"no SSH key file is given":       {URL: sftp},
		"is not a private SSH key":       {URL: sftp, KeyFile: junk},
		"no host key is given":           {URL: sftp, KeyFile: keyFile},
		"the host key cannot be read":    {URL: sftp, KeyFile: keyFile, HostKey: "hunter2"},
	} {
		_, err := target.Open(settings)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
