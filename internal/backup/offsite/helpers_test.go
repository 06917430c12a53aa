package offsite

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/backup"
	"tfstate/internal/backup/target"
	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/config"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/keyring"
	"tfstate/internal/store/storetest"
)

const day = 24 * time.Hour

var unrestricted = auth.Unrestricted()

var testTuning = Tuning{SendEvery: 10 * time.Millisecond, ObjectSize: 32 << 10, QueueSize: 256 << 10, FullEvery: 7 * day, MaxChanges: 1000}

// watched is a target that counts requests, and can be switched off.
type watched struct {
	target.Target
	down     atomic.Bool
	requests atomic.Int64
	// refusedLists is how many more listings are refused.
	refusedLists atomic.Int64
}

func (w *watched) admit() error {
	w.requests.Add(1)
	if w.down.Load() {
		return errors.New("the target is down")
	}
	return nil
}

func (w *watched) Put(ctx context.Context, name string, data []byte) error {
	if err := w.admit(); err != nil {
		return err
	}
	return w.Target.Put(ctx, name, data)
}

func (w *watched) Get(ctx context.Context, name string) ([]byte, error) {
	if err := w.admit(); err != nil {
		return nil, err
	}
	return w.Target.Get(ctx, name)
}

func (w *watched) List(ctx context.Context, dir, after string) ([]target.Object, error) {
	if err := w.admit(); err != nil {
		return nil, err
	}
	if w.refusedLists.Add(-1) >= 0 {
		return nil, problem.New(problem.Forbidden, "the target refuses")
	}
	return w.Target.List(ctx, dir, after)
}

// site is a store on a real etcd, and one target.
type site struct {
	t      *testing.T
	etcd   storetest.Etcd
	kv     *store.Store
	states *state.Service
	ring   atomic.Pointer[keyring.Ring]
	clock  fixture.Clock
	// target is what the copier uses. The test itself goes to target.Target.
	target  *watched
	keepFor time.Duration
	tuning  Tuning
	serial  uint64

	copier *Copier
	stop   func()
}

func newSite(t *testing.T, settings config.OffsiteTarget) *site {
	t.Helper()
	s := &site{t: t, tuning: testTuning, etcd: storetest.Start(t, 1<<30), target: &watched{Target: targettest.Open(t, settings)}}
	s.ring.Store(s.etcd.Ring)
	s.open()
	return s
}

func (s *site) open() {
	var err error
	s.kv, err = store.Open(s.t.Context(), s.etcd.Backend, s.ring.Load)
	require.NoError(s.t, err)
	blobs, err := blob.New(s.kv)
	require.NoError(s.t, err)
	log := audit.New(s.kv, "m", s.clock.Now, slog.New(slog.DiscardHandler))
	s.states = state.New(s.kv, blobs, log, state.Limits{Size: 16 << 20, Uploads: 1, UploadTime: time.Hour}, s.clock.Now)
}

// start runs a copier that knows nothing of those before it, as after a change of leader.
func (s *site) start() {
	s.copier = NewCopier(Config{
		Store: s.kv, Ring: s.ring.Load, Member: "m", Leading: func() bool { return true }, Target: s.target, URL: "test", KeepFor: s.keepFor,
		Scratch: s.t.TempDir(), Reserve: func() int64 { return 0 }, Now: s.clock.Now, Log: slog.New(slog.DiscardHandler), Tuning: s.tuning,
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	copier := s.copier
	running.Go(func() { copier.Run(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(s.stop)
}

// write stores one more version, of about this size.
func (s *site) write(size int) {
	s.t.Helper()
	s.serial++
	body := bytes.NewReader(fixture.Noise("L", s.serial, s.serial, size))
	_, err := s.states.Write(s.t.Context(), unrestricted, state.Upload{Name: "secret-name", Body: body, Size: -1})
	require.NoError(s.t, err)
}

// writeAndSend returns the store as it is afterwards.
func (s *site) writeAndSend() snapshot {
	s.t.Helper()
	s.write(1000)
	s.awaitSent()
	return s.snapshot()
}

func (s *site) revision() int64 {
	rev, err := s.kv.Revision(s.t.Context())
	require.NoError(s.t, err)
	return rev
}

func (s *site) awaitSent() {
	s.t.Helper()
	rev := s.revision()
	harness.Eventually(s.t, func() error {
		s.copier.mu.Lock()
		session := s.copier.session
		s.copier.mu.Unlock()
		return harness.Check(session != nil && session.hasFull() && session.newestSent() >= rev, "not sent yet: %+v", s.copier.Status())
	})
}

func (s *site) awaitStatus(fits func(api.OffsiteStatus) bool) {
	s.t.Helper()
	harness.Eventually(s.t, func() error { return harness.Check(fits(s.copier.Status()), "the status is %+v", s.copier.Status()) })
}

// awaitProof waits until the last proof is from the clock's last hour.
func (s *site) awaitProof() {
	s.t.Helper()
	s.awaitStatus(func(status api.OffsiteStatus) bool { return s.clock.Now().Sub(status.LastProof) < time.Hour })
}

func (s *site) compact() {
	_, err := s.etcd.Backend.KV.Compact(s.t.Context(), s.revision())
	require.NoError(s.t, err)
}

func (s *site) source() Source {
	return Source{Target: s.target.Target, Ring: s.ring.Load(), Scratch: s.t.TempDir()}
}

func (s *site) catalog() *catalog {
	listed, err := s.target.Target.List(s.t.Context(), "", "")
	require.NoError(s.t, err)
	return catalogOf(copyOf(s.kv.Identity()), listed)
}

func (s *site) objects(k kind) (objects []object) {
	for _, o := range s.catalog().objects {
		if o.kind == k {
			objects = append(objects, o)
		}
	}
	return objects
}

// replace removes an object, and stores what edit makes of it, unless that is nil.
func (s *site) replace(o object, edit func([]byte) []byte) {
	ctx := s.t.Context()
	raw, err := s.target.Target.Get(ctx, o.Name)
	require.NoError(s.t, err)
	require.NoError(s.t, s.target.Remove(ctx, o.Name))
	if edit != nil {
		require.NoError(s.t, s.target.Target.Put(ctx, o.Name, edit(raw)))
	}
}

func flipABit(raw []byte) []byte {
	raw[len(raw)/2] ^= 1
	return raw
}

// snapshot is all of a store's records at one moment.
type snapshot struct {
	at      time.Time
	records map[string]string
}

func recordsOf(t *testing.T, kv *store.Store) map[string]string {
	records := map[string]string{}
	for record, err := range kv.Scan(t.Context(), store.Range{}) {
		require.NoError(t, err)
		records[string(record.Key)] = string(record.Value)
	}
	delete(records, store.IdentityKey)
	return records
}

func (s *site) snapshot() snapshot { return snapshot{at: s.clock.Now(), records: recordsOf(s.t, s.kv)} }

func (s *site) requireRestores(at time.Time, want snapshot) {
	s.t.Helper()
	moment, err := s.source().Open(s.t.Context(), at)
	require.NoError(s.t, err)
	defer moment.Close()
	got := recordsOf(s.t, moment.Store())
	require.Len(s.t, got, len(want.records))
	for key, value := range want.records {
		require.True(s.t, got[key] == value, "%q differs", key)
	}
	found, err := moment.Verify(s.t.Context())
	require.NoError(s.t, err)
	require.Zero(s.t, found.Damaged)
}

// requireRefusal returns the last moment that the refusal names.
func (s *site) requireRefusal(at time.Time, text string) (reachable time.Time) {
	s.t.Helper()
	_, err := s.source().Open(s.t.Context(), at)
	require.ErrorContains(s.t, err, text)
	_, named, _ := strings.Cut(err.Error(), "can be restored is ")
	reachable, _ = time.Parse(time.RFC3339, named)
	return reachable
}

// revert gives the site another etcd, with the same identity and these records, as a revert to a snapshot would.
func (s *site) revert(to snapshot) {
	identity := s.kv.Identity()
	s.etcd = storetest.Start(s.t, 1<<30)
	change := s.etcd.Open(s.t).Change()
	change.PutIdentity(identity)
	for key, value := range to.records {
		if !backup.Transient(key) {
			change.PutSealed(key, []byte(value))
		}
	}
	_, err := change.Commit(s.t.Context())
	require.NoError(s.t, err)
	s.open()
}
