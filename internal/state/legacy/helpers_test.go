package legacy

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/storetest"
)

// sharedEtcd is an etcd with tfstate's store in it, into which a test also writes as the older backends do.
type sharedEtcd struct {
	*Keys
	t     testing.TB
	raw   clientv3.KV
	audit *audit.Log
}

func newSharedEtcd(t testing.TB) sharedEtcd {
	t.Helper()
	etcd := storetest.Start(t, 1<<30)
	kv := etcd.Open(t)
	blobs, err := blob.New(kv)
	require.NoError(t, err)
	log := slog.New(slog.DiscardHandler)
	auditLog := audit.New(kv, "m", time.Now, log)
	limits := state.Limits{Size: 1 << 20, Uploads: 1, UploadTime: time.Hour}
	keys := &Keys{
		Store: kv, States: state.New(kv, blobs, auditLog, limits, time.Now),
		MaxSize: limits.Size, Retention: state.Retention{Versions: 100}, Log: log,
	}
	return sharedEtcd{Keys: keys, t: t, raw: etcd.Backend.KV, audit: auditLog}
}

func doc(serial uint64) []byte { return fixture.Small("L", serial, "") }

func (e sharedEtcd) put(key, value string) {
	e.t.Helper()
	_, err := e.raw.Put(e.t.Context(), key, value)
	require.NoError(e.t, err)
}

func (e sharedEtcd) has(key string) bool {
	e.t.Helper()
	got, err := e.raw.Get(e.t.Context(), key)
	require.NoError(e.t, err)
	return got.Count > 0
}

// layout is what follows the spelling in the keys of a chunked state.
type layout struct{ info, chunks string }

var (
	realLayout   = layout{info: "/state/info", chunks: "/state/chunks/"}
	manualLayout = layout{info: "/info", chunks: "/state/"}
)

// putChunked writes a state as terraform-backend-etcd does.
func (e sharedEtcd) putChunked(keys layout, spelling string, version int, content []byte) {
	e.t.Helper()
	chunks := slices.Collect(slices.Chunk(content, 50))
	for i, chunk := range chunks {
		e.put(fmt.Sprintf("%s%sv%d/%d", spelling, keys.chunks, version, i), string(chunk))
	}
	e.put(spelling+keys.info, fmt.Sprintf(`{"Size":%d,"Count":%d,"Version":%d}`, len(content), len(chunks), version))
}

func (e sharedEtcd) view(spelling string) View {
	e.t.Helper()
	name, err := api.ParseStateName(spelling)
	require.NoError(e.t, err)
	return e.View(name, spelling)
}

// read answers as the server does: from the old keys, or else from the store.
func (e sharedEtcd) read(spelling string) ([]byte, error) {
	view := e.view(spelling)
	old, _, err := view.Read(e.t.Context(), auth.Unrestricted(), acl.Read)
	if err != nil {
		return nil, err
	}
	if old != nil {
		return old, nil
	}
	return e.readVersion(view.name, 0)
}

func (e sharedEtcd) readVersion(name api.StateName, number uint64) ([]byte, error) {
	content, err := e.States.Read(e.t.Context(), auth.Unrestricted(), name, number)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content.Body)
}

func (e sharedEtcd) requireHolds(spelling string, want []byte) {
	e.t.Helper()
	got, err := e.read(spelling)
	require.NoError(e.t, err)
	require.Equal(e.t, string(want), string(got))
}

func (e sharedEtcd) requireVersion(name api.StateName, number uint64, want []byte) {
	e.t.Helper()
	got, err := e.readVersion(name, number)
	require.NoError(e.t, err)
	require.Equal(e.t, string(want), string(got))
}

func (e sharedEtcd) write(spelling, lockID string, mode state.Mode, content []byte) error {
	view := e.view(spelling)
	upload := state.Upload{Name: view.name, Body: bytes.NewReader(content), LockID: lockID, Mode: mode}
	out, err := e.States.WithLegacyKeys(view).Write(e.t.Context(), auth.Unrestricted(), upload)
	if err != nil {
		return err
	}
	view.AfterWriting(e.t.Context(), out)
	return nil
}

func (e sharedEtcd) lock(spelling, id string) error {
	view := e.view(spelling)
	_, err := e.States.WithLegacyKeys(view).Lock(e.t.Context(), auth.Unrestricted(), view.name, api.LockInfo{ID: id}, 0)
	return err
}

func (e sharedEtcd) unlock(name api.StateName, id string) {
	e.t.Helper()
	_, err := e.States.Unlock(e.t.Context(), auth.Unrestricted(), name, state.Release{ID: id})
	require.NoError(e.t, err)
}

func kindOf[T any](_ T, err error) problem.Kind { return problem.KindOf(err) }
