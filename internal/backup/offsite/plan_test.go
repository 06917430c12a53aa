package offsite

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target"
	"tfstate/internal/store"
)

const testCopy = "abcdefgh-1"

// timeOfRev gives every revision of a generated history its own time.
func timeOfRev(rev int64) time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(rev) * time.Minute)
}

func listed(o object) target.Object {
	return target.Object{Name: o.stem() + "-" + random(), Stored: o.until}
}

// randomHistory returns the listing after leaders have come and gone, repeated uploads, lost their place, and left full copies unfinished.
func randomHistory(rng *rand.Rand) (objects []target.Object, head int64) {
	var seq sequence
	addFull := func(finished bool) {
		count := rng.Int64N(3) + 1
		for part := int64(1); part <= count; part++ {
			isLast := finished && part == count
			objects = append(objects, listed(object{copy: testCopy, kind: kindFull, sequence: seq, last: head, until: timeOfRev(head), part: part, isLastPart: isLast}))
		}
	}
	addChanges := func(first int64) {
		o := object{copy: testCopy, kind: kindChanges, sequence: seq, first: first, last: head, from: timeOfRev(first), until: timeOfRev(head)}
		objects = append(objects, listed(o))
	}
	for step := range 40 {
		roll := rng.IntN(10)
		switch {
		case step == 0 || roll == 0:
			seq = sequence{id: random()}
			head += rng.Int64N(4) + 5
			addChanges(head)
			addFull(true)
		case roll == 1:
			addFull(rng.IntN(3) > 0)
		default:
			first := head + 1 - rng.Int64N(2)
			head += rng.Int64N(4) + 1
			addChanges(first)
		}
	}
	return objects, head
}

// reaches reports whether a plan exists for the time of a revision. If so, it must cover every revision up to that.
func reaches(t *testing.T, c *catalog, rev int64) bool {
	p, err := c.plan(timeOfRev(rev))
	if err != nil {
		return false
	}
	require.Len(t, p.parts, int(p.full.count))
	require.LessOrEqual(t, p.full.last, rev)
	covered := p.full.last
	for _, o := range p.changes {
		require.Equal(t, p.full.sequence, o.sequence)
		require.LessOrEqual(t, o.first, covered+1)
		covered = o.last
	}
	// Nothing can tell that the very newest objects are missing.
	require.GreaterOrEqual(t, covered, min(rev, c.head().rev), "the restore would be silently short")
	return true
}

func TestNoLossOfObjectsMakesARestoreSilentlyShort(t *testing.T) {
	t.Parallel()
	refused := 0
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		objects, head := randomHistory(rng)
		require.True(t, reaches(t, catalogOf(testCopy, objects), head), "seed %d", seed)
		c := catalogOf(testCopy, slices.DeleteFunc(objects, func(target.Object) bool { return rng.IntN(8) == 0 }))
		for rev := range head + 1 {
			if !reaches(t, c, rev) {
				refused++
			}
		}
	}
	require.Positive(t, refused)
}

func TestPruningLeavesEveryMomentSinceTheCutoffWhereverItIsInterrupted(t *testing.T) {
	t.Parallel()
	removed := 0
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 1))
		objects, head := randomHistory(rng)
		before := catalogOf(testCopy, objects)
		cutoff := rng.Int64N(head + 20)
		removable := before.replacedBy(before.bases(timeOfRev(cutoff)), timeOfRev(cutoff))
		removed += len(removable)
		for _, done := range []int{rng.IntN(len(removable) + 1), len(removable)} {
			after := catalogOf(testCopy, slices.DeleteFunc(slices.Clone(objects), func(entry target.Object) bool {
				return slices.ContainsFunc(removable[:done], func(o object) bool { return o.Name == entry.Name })
			}))
			for rev := min(cutoff, head); rev <= head; rev++ {
				require.Equal(t, reaches(t, before, rev), reaches(t, after, rev), "seed %d, revision %d", seed, rev)
			}
		}
	}
	require.Positive(t, removed)
}

func TestPruningGoesByTheTargetsClockToo(t *testing.T) {
	t.Parallel()
	objects, head := randomHistory(rand.New(rand.NewPCG(1, 2)))
	for i := range objects {
		objects[i].Stored = timeOfRev(head + 2)
	}
	c := catalogOf(testCopy, objects)
	require.Empty(t, c.replacedBy(c.bases(timeOfRev(head+1)), timeOfRev(head+1)))
	require.NotEmpty(t, c.replacedBy(c.bases(timeOfRev(head+3)), timeOfRev(head+3)))
}

func TestTheCopyThatWasInUseIsChosenAndADrillIsNotGuessedAt(t *testing.T) {
	t.Parallel()
	copyAt := func(id string, epoch int64, revs ...int64) *catalog {
		name := copyOf(store.Identity{ID: id, Epoch: uint64(epoch)})
		var objects []target.Object
		for _, rev := range revs {
			objects = append(objects, listed(object{copy: name, kind: kindFull, sequence: sequence{id: "a"}, last: rev, until: timeOfRev(rev), part: 1}))
		}
		return catalogOf(name, objects)
	}
	first := copyAt("abcdefgh", 1, 1, 10)
	restored := copyAt("abcdefgh", timeOfRev(20).Unix(), 21, 30)
	for at, want := range map[time.Time]*catalog{timeOfRev(0): first, timeOfRev(15): first, timeOfRev(25): restored, Newest: restored} {
		chosen, err := choose([]*catalog{restored, first}, at)
		require.NoError(t, err)
		require.Equal(t, want.name, chosen.name)
	}
	drill := copyAt("abcdefgh", timeOfRev(5).Unix(), 6)
	for _, other := range []*catalog{drill, copyAt("stranger", 1, 40)} {
		_, err := choose([]*catalog{first, other}, Newest)
		require.ErrorContains(t, err, "copies of two clusters")
	}

	// A cluster that is idle sends nothing but its daily proof.
	provedAt := func(rev int64) *catalog {
		proof, _ := parseName(listed(object{copy: first.name, kind: kindProof, until: timeOfRev(rev)}))
		return newCatalog(first.name, append(slices.Clone(first.objects), proof))
	}
	_, err := choose([]*catalog{provedAt(40), restored}, Newest)
	require.ErrorContains(t, err, "copies of two clusters")
	chosen, err := choose([]*catalog{provedAt(15), restored}, Newest)
	require.NoError(t, err)
	require.Equal(t, restored.name, chosen.name)
}

// The bytes and the names are a stored format.
func TestTheFormatIsPinned(t *testing.T) {
	t.Parallel()
	commits := []commit{{
		Commit: store.Commit{Rev: 300, Writes: []store.Write{{Key: "a", Value: []byte("v")}, {Key: "b", Deleted: true}}},
		time:   time.UnixMicro(5).UTC(),
	}}
	require.Equal(t, "\xac\x02\x05\x02\x01a\x02v\x01b\x00", string(encodeCommits(commits)))
	for _, stem := range []string{
		"abcdefgh-1/full/0000000000000012-0.qrst-20260101T000000.000001Z-3end",
		"abcdefgh-1/changes/0000000000000020-13-2.qrst-20260101T000000.000001Z-20260101T000002.000000Z",
		"abcdefgh-1/proofs/20260101T000000.000001Z",
	} {
		o, ours := parseName(target.Object{Name: stem + "-random"})
		require.True(t, ours)
		require.Equal(t, stem, o.stem())
		_, ours = parseName(target.Object{Name: stem + "-random" + target.PartialEnding})
		require.False(t, ours)
	}
}

func FuzzDecodeCommits(f *testing.F) {
	f.Add([]byte("\xac\x02\x05\x02\x01a\x02v\x01b\x00"))
	f.Add([]byte("\x01\x01\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, body []byte) {
		commits, err := decodeCommits(body)
		if err != nil {
			return
		}
		again, err := decodeCommits(encodeCommits(commits))
		require.NoError(t, err)
		require.Equal(t, commits, again)
	})
}
