package legacy

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

var (
	chunkKey = lazyregexp.New(`/state/(chunks/)?v[0-9]+/[0-9]+$`)
	// The etcdv3 backend's lock is a key under the state's, named after its lease.
	// Its .lockinfo key does not prove a lock, because that outlives a killed client.
	leaseKey = lazyregexp.New(`^(.*)/[0-9a-f]{8,16}$`)
)

// Candidate is a state that another backend has left behind, to be imported.
type Candidate struct {
	// Source is its key or file, and Name what it is to be called, not yet checked.
	Source, Name string
	// Superseded, if set, says what has replaced it. It is then not imported.
	Superseded string
	// Read returns its bytes, or why it cannot be imported.
	Read func(context.Context) ([]byte, error)
}

// finder looks through an etcd as it was at one revision.
type finder struct {
	etcd  store.Foreign
	rev   int64
	found []Candidate
	// sourceRevs has the revision at which each candidate's source last changed.
	sourceRevs map[string]int64
	// chunked has the states of terraform-backend-etcd, by spelling.
	chunked map[string]oldState
}

// Find lists the states of every old layout whose keys begin with prefix. It changes nothing.
// If tfstate has served from this etcd, ours must be its store: those states are newer than the keys that they came from.
func Find(ctx context.Context, etcd store.Foreign, prefix string, ours *Keys) ([]Candidate, error) {
	f := &finder{etcd: etcd, sourceRevs: map[string]int64{}, chunked: map[string]oldState{}}
	spellings, others, err := f.classifyKeys(ctx, prefix)
	if err != nil {
		return nil, err
	}
	for _, spelling := range spellings {
		keys, err := readOldKeys(ctx, etcd, spelling, f.rev)
		if err != nil {
			return nil, err
		}
		if !keys.chunked.exists() {
			others = append(others, spelling+manualInfoSuffix) // it was not an info key after all
			continue
		}
		f.chunked[spelling] = keys.chunked
		locked := keys.lock != nil
		f.add(keys.chunked, spelling, locked)
	}
	for _, key := range others {
		if err := f.addIfSingleKeyState(ctx, key); err != nil {
			return nil, err
		}
	}
	if ours != nil {
		err = f.supersede(ctx, ours, prefix)
	}
	return f.found, err
}

// classifyKeys returns the spellings that have an info key, and the other keys that may hold a whole state.
// Its first read sets the revision of all that follow.
func (f *finder) classifyKeys(ctx context.Context, prefix string) (spellings, others []string, err error) {
	got, err := f.etcd.Read(ctx, clientv3.OpGet(cmp.Or(prefix, "\x00"), clientv3.WithCountOnly()))
	if err != nil {
		return nil, nil, err
	}
	f.rev = got.Revision()
	for kv, err := range f.etcd.Scan(ctx, store.Range{Prefix: prefix, Rev: f.rev, KeysOnly: true}) {
		if err != nil {
			return nil, nil, err
		}
		key := string(kv.Key)
		switch {
		case f.etcd.Ours(key), chunkKey().MatchString(key), strings.HasSuffix(key, ".lockinfo"):
			continue
		case strings.HasSuffix(key, infoSuffix):
			spellings = append(spellings, strings.TrimSuffix(key, infoSuffix))
		case strings.HasSuffix(key, manualInfoSuffix):
			spellings = append(spellings, strings.TrimSuffix(key, manualInfoSuffix))
		default:
			others = append(others, key)
		}
	}
	slices.Sort(spellings)
	return slices.Compact(spellings), others, nil
}

// addIfSingleKeyState adds a key if it holds a state of the etcdv3 backend. Such a key is a prefix followed by the workspace.
func (f *finder) addIfSingleKeyState(ctx context.Context, key string) error {
	got, err := f.etcd.Read(ctx, clientv3.OpGet(key, clientv3.WithRev(f.rev)))
	if err != nil {
		return err
	}
	value := got.First(0).GetValue()
	if err := refuseUnknownStore(key, value); err != nil {
		return err
	}
	if !looksLikeState(value) {
		return nil
	}
	old := oldState{head: got.First(0), rev: f.rev}
	spelling := strings.TrimSuffix(key, "default")
	if strings.Trim(spelling, "/") == "" {
		spelling = key
	}
	if newer := f.successorOf(ctx, old, spelling); newer.exists() {
		f.found = append(f.found, Candidate{Source: key, Name: spelling, Superseded: "by " + newer.key()})
		return nil
	}
	locked, err := f.singleKeyLocked(ctx, key)
	if err != nil {
		return err
	}
	f.add(old, spelling, locked)
	return nil
}

// refuseUnknownStore fails if key is the identity of a tfstate store, whose prefix the user has then not given.
func refuseUnknownStore(key string, value []byte) error {
	prefix, ok := strings.CutSuffix(key, store.IdentityKey)
	if !ok {
		return nil
	}
	var identity store.Identity
	isIdentity := json.Unmarshal(value, &identity) == nil && len(identity.Keys) > 0
	if !isIdentity {
		return nil
	}
	return problem.New(problem.Invalid, "tfstate has stored states under %q, so the old keys may be out of date", prefix).
		Hint("give that as --own-prefix")
}

// successorOf returns the state of terraform-backend-etcd that continues one of the etcdv3 backend, if there is one.
// With legacy_support.read and without legacy_support.clear, that program leaves the older key behind.
func (f *finder) successorOf(ctx context.Context, old oldState, spelling string) oldState {
	newer := cmp.Or(f.chunked[spelling], f.chunked[strings.TrimSuffix(spelling, "/")])
	isDefaultWorkspace := spelling != old.key()
	if !newer.exists() || !isDefaultWorkspace {
		return oldState{}
	}
	_, oldHeader, oldErr := old.read(ctx, f.etcd, blob.MaxSize)
	_, newHeader, newErr := newer.read(ctx, f.etcd, blob.MaxSize)
	if oldErr != nil || newErr != nil {
		return oldState{}
	}
	if oldHeader.Lineage != newHeader.Lineage || oldHeader.Serial > newHeader.Serial {
		return oldState{}
	}
	return newer
}

func (f *finder) singleKeyLocked(ctx context.Context, key string) (bool, error) {
	hexNames := clientv3.OpGet(key+"/0", clientv3.WithRange(key+"/g"), clientv3.WithLimit(100), clientv3.WithRev(f.rev))
	got, err := f.etcd.Read(ctx, hexNames)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(got.All(0), func(kv *store.KeyValue) bool {
		match := leaseKey().FindSubmatch(kv.Key)
		return kv.Lease != 0 && match != nil && string(match[1]) == key
	}), nil
}

var errLocked = problem.New(problem.Conflict, "it is locked").Hint("import again once that run has ended")

func (f *finder) add(old oldState, spelling string, locked bool) {
	// Read holds on to these and not to old, whose head may be a whole state.
	key := old.key()
	foundRev := old.head.ModRevision
	chunks := old.chunks

	f.sourceRevs[key] = foundRev
	f.found = append(f.found, Candidate{Source: key, Name: spelling, Read: func(ctx context.Context) ([]byte, error) {
		if locked {
			return nil, errLocked
		}
		// Importing the other candidates may have taken a while, so this one is read as it is now.
		got, err := f.etcd.Read(ctx, clientv3.OpGet(key), clientv3.OpGet(spelling+lockSuffix))
		switch {
		case err != nil:
			return nil, err
		case got.First(1) != nil:
			return nil, errLocked
		case got.First(0).GetModRevision() != foundRev:
			return nil, problem.New(problem.Conflict, "it has been written during the import").
				Hint("stop what uses it, and import again")
		}
		now := oldState{head: got.First(0), chunks: chunks, rev: got.Revision()}
		content, _, err := now.read(ctx, f.etcd, blob.MaxSize)
		return content, err
	}})
}
