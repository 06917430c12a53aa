package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/mirror/files"
	"tfstate/internal/mirror/origin"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/problem"
	"tfstate/internal/store/storetest"
)

var admin = auth.Unrestricted()

// member is one of several that share a store.
type member struct {
	*Service
	t      *testing.T
	server *httptest.Server
	full   atomic.Bool
}

func newMembers(t *testing.T, count int, upstream Upstream) []*member {
	kv := storetest.New(t)
	log := slog.New(slog.DiscardHandler)
	members := make([]*member, count)
	for i := range members {
		m := &member{t: t}
		free := func() (int64, error) {
			if m.full.Load() {
				return 0, nil
			}
			return 1 << 30, nil
		}
		m.Service = New(Config{
			Store: kv, Audit: audit.New(kv, "m", time.Now, log), Member: fmt.Sprint("m", i), MaxSize: 1 << 20, Upstream: upstream,
			Files: files.New(files.Config{Path: t.TempDir(), Reserve: 1 << 20, Free: free, Log: log}), Now: time.Now, Log: log,
		})
		m.server = httptest.NewServer(files.Handler(m.Files, m.NoteChange, m.OwnStatus))
		t.Cleanup(m.server.Close)
		for _, earlier := range members[:i] {
			earlier.Peers = append(earlier.Peers, m.asPeer())
			m.Peers = append(m.Peers, earlier.asPeer())
		}
		members[i] = m
	}
	return members
}

func (m *member) asPeer() files.Peer {
	return files.Peer{Name: m.Member, Send: func(req *http.Request) (*http.Response, error) {
		req.URL = &url.URL{Scheme: "http", Host: m.server.Listener.Addr().String(), Path: req.URL.Path}
		return m.server.Client().Do(req)
	}}
}

func sumOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (m *member) put(id api.ArchiveID, content []byte) (api.Archive, error) {
	return m.Put(m.t.Context(), admin, api.PutArchiveParams{ArchiveID: id, SHA256: sumOf(content)}, bytes.NewReader(content), -1)
}

func (m *member) get(id api.ArchiveID) ([]byte, error) {
	_, content, err := m.Open(m.t.Context(), admin.Actor, id)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func (m *member) requireServes(id api.ArchiveID, want []byte) {
	m.t.Helper()
	got, err := m.get(id)
	require.NoError(m.t, err)
	require.Equal(m.t, want, got)
}

func (m *member) requireListsNothing() {
	m.t.Helper()
	names, err := m.Names(m.t.Context())
	require.NoError(m.t, err)
	require.Empty(m.t, names)
}

var some = origintest.Provider("some", "1.0.0")

func TestAnArchiveIsListedOnlyOnceAMajorityHasIt(t *testing.T) {
	t.Parallel()
	m := newMembers(t, 3, nil)
	content := origintest.Zip(t, some, []byte("a"))
	m[1].full.Store(true)
	m[2].full.Store(true)
	_, err := m[0].put(some, content)
	require.ErrorContains(t, err, "a majority of the members cannot store")
	require.Equal(t, problem.NoSpace, problem.KindOf(err))
	m[0].requireListsNothing()

	m[1].full.Store(false)
	_, err = m[0].put(some, content)
	require.NoError(t, err)

	t.Log("a member that has no room serves it all the same, says what it lacks, and fetches it when it has room")
	m[2].requireServes(some, content)
	require.ErrorContains(t, m[2].Sync(t.Context()), "for the states")
	require.Equal(t, 1, m[2].Totals().Missing)
	m[2].full.Store(false)
	m[0].server.Close()
	require.NoError(t, m[2].Sync(t.Context()))
	require.Zero(t, m[2].Totals().Missing)
}

func TestOfTwoDifferentUploadsAtOnceOnlyOneGetsTheName(t *testing.T) {
	t.Parallel()
	members := newMembers(t, 3, nil)
	var winners atomic.Int64
	var winner []byte
	var uploads errgroup.Group
	for i, m := range members {
		content := origintest.Zip(t, some, fmt.Append(nil, i))
		uploads.Go(func() error {
			_, err := m.put(some, content)
			if err == nil && winners.Add(1) == 1 {
				winner = content
			}
			if problem.KindOf(err) == problem.Conflict {
				return nil
			}
			return err
		})
	}
	require.NoError(t, uploads.Wait())
	require.EqualValues(t, 1, winners.Load())
	for _, m := range members {
		m.requireServes(some, winner)
	}
}

func TestWhatIsRefused(t *testing.T) {
	t.Parallel()
	m := newMembers(t, 1, nil)[0]
	sound := origintest.Zip(t, some, []byte("program"))
	for cause, content := range map[string][]byte{
		"not a zip file":       []byte("<html>"),
		"has no program named": origintest.Zip(t, origintest.Provider("other", "1.0.0"), nil),
		"cannot be unpacked":   bytes.Replace(sound, []byte("program"), []byte("damaged"), 1),
		"has no room for":      origintest.Zip(t, some, make([]byte, 1<<20)),
	} {
		_, err := m.put(some, content)
		require.ErrorContains(t, err, cause)
		require.False(t, m.Files.Has(sumOf(content)), cause)
	}
	_, err := m.Put(t.Context(), admin, api.PutArchiveParams{ArchiveID: some, SHA256: sumOf(nil)}, bytes.NewReader(sound), -1)
	require.ErrorContains(t, err, "does not match its SHA-256")
	_, err = m.put(api.ArchiveID{Name: "../a/b", Version: "1.0.0", Platform: "linux_amd64"}, sound)
	require.Equal(t, problem.Invalid, problem.KindOf(err))
	m.requireListsNothing()

	m.Files = nil
	_, err = m.put(some, sound)
	require.ErrorContains(t, err, "external etcd")
}

func TestAnArchiveThatEveryMemberHasLostComesBackWithTheSameBytes(t *testing.T) {
	t.Parallel()
	m := newMembers(t, 2, nil)
	content := origintest.Zip(t, some, []byte("a"))
	_, err := m[0].put(some, content)
	require.NoError(t, err)
	require.NoError(t, os.Remove(m[0].Files.PathOf(sumOf(content))))
	require.NoError(t, os.WriteFile(m[1].Files.PathOf(sumOf(content)), []byte("rot"), 0o600))

	_, err = m[0].get(some)
	require.Equal(t, problem.Conflict, problem.KindOf(err), "a client must not wait for it")
	require.Contains(t, problem.HintOf(err), "tfstate mirror add --provider "+some.Name+"@1.0.0")
	_, err = m[0].put(some, origintest.Zip(t, some, []byte("b")))
	require.ErrorContains(t, err, "other bytes")
	_, err = m[0].put(some, content)
	require.NoError(t, err)
	m[1].requireServes(some, content)
}

func TestTheListHasPages(t *testing.T) {
	t.Parallel()
	m := newMembers(t, 1, nil)[0]
	var want, got []api.ArchiveID
	for i := range 3 {
		want = append(want, origintest.Provider("some", fmt.Sprint("1.0.", i)))
		_, err := m.put(want[i], origintest.Zip(t, some, nil))
		require.NoError(t, err)
	}
	for paging := (api.Paging{Limit: 2}); ; {
		page, err := m.List(t.Context(), paging)
		require.NoError(t, err)
		for _, item := range page.Items {
			got = append(got, item.ArchiveID)
		}
		paging.After = page.Next
		if page.Next == "" {
			break
		}
	}
	require.Equal(t, want, got)
}

func TestAnUpstreamIsAskedOnceHoweverManyWait(t *testing.T) {
	t.Parallel()
	internet := origintest.Start(t)
	content := internet.ReleaseStub(some)
	members := newMembers(t, 3, &origin.Client{Transport: internet.Transport})
	versions, err := members[0].Versions(t.Context(), some.Name)
	require.NoError(t, err)
	require.Equal(t, []api.Archive{{ArchiveID: some}}, versions.Archives)
	require.Zero(t, internet.Requests(origintest.AddressOf(some)))

	// The download begins only once every request has.
	const askers = 30
	var asking atomic.Int64
	internet.Handle(origintest.AddressOf(some), func(w http.ResponseWriter, _ *http.Request) {
		for asking.Load() < askers {
			time.Sleep(time.Millisecond)
		}
		_, _ = w.Write(content)
	})
	var all errgroup.Group
	for i := range askers {
		all.Go(func() error {
			asking.Add(1)
			_, err := members[i%3].get(some)
			return err
		})
	}
	require.NoError(t, all.Wait())
	require.Equal(t, 1, internet.Requests(origintest.AddressOf(some)))
}

func TestAnUpstreamCannotChangeOrSpoilTheMirror(t *testing.T) {
	t.Parallel()
	internet := origintest.Start(t)
	m := newMembers(t, 1, &origin.Client{Transport: internet.Transport})[0]
	content := internet.ReleaseStub(some)
	internet.Put(origintest.AddressOf(some), origintest.Zip(t, some, []byte("altered")))
	_, err := m.get(some)
	require.ErrorContains(t, err, "does not match its checksum")
	m.requireListsNothing()

	internet.Put(origintest.AddressOf(some), content)
	m.requireServes(some, content)

	t.Log("a lone member gets a damaged archive back from there")
	require.NoError(t, os.WriteFile(m.Files.PathOf(sumOf(content)), []byte("rot"), 0o600))
	require.NoError(t, m.Sync(t.Context()))
	require.NoError(t, m.Files.Verify(sumOf(content)))

	t.Log("but not if the release has been replaced since, however well that is signed")
	require.NoError(t, os.Remove(m.Files.PathOf(sumOf(content))))
	internet.Release(some, origintest.Zip(t, some, []byte("replaced")))
	_, err = m.get(some)
	require.ErrorContains(t, err, "other bytes")

	t.Log("what the mirror has is listed while the upstream is away")
	internet.Cut()
	versions, err := m.Versions(t.Context(), some.Name)
	require.NoError(t, err)
	require.Len(t, versions.Archives, 1)
	require.Contains(t, versions.UpstreamProblem, "cannot reach")
}

func TestASyncDoesNotBringBackWhatIsRemovedMeanwhile(t *testing.T) {
	t.Parallel()
	internet := origintest.Start(t)
	m := newMembers(t, 1, &origin.Client{Transport: internet.Transport})[0]
	later := origintest.Provider("some", "2.0.0")
	content := internet.ReleaseStub(some)
	for id, archive := range map[api.ArchiveID][]byte{some: content, later: internet.ReleaseStub(later)} {
		m.requireServes(id, archive)
		require.NoError(t, os.RemoveAll(m.Files.PathOf(sumOf(archive))))
	}
	internet.Handle(origintest.AddressOf(some), func(w http.ResponseWriter, r *http.Request) {
		if _, err := m.Remove(r.Context(), admin, later); err == nil {
			_, _ = w.Write(content)
		}
	})
	require.NoError(t, m.Sync(t.Context()))
	page, err := m.List(t.Context(), api.Paging{Limit: 10})
	require.NoError(t, err)
	require.Len(t, page.Items, 1)
	require.Equal(t, some, page.Items[0].ArchiveID)
}
