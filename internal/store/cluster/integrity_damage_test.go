package cluster

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/store/cluster/etcdfile"
)

func TestWhichCopyIsReplaced(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// answering has a letter for each of the voters that answer, out of three.
		answering string
		sound     []uint64
		want      []dataState
		unmended  bool
	}{
		"all are sound":  {answering: "abc", sound: []uint64{1, 2, 3}, want: []dataState{dataTrusted, dataTrusted, dataTrusted}},
		"one is damaged": {answering: "abc", sound: []uint64{1, 3}, want: []dataState{dataTrusted, dataToReplace, dataTrusted}},
		"two are damaged, and go one at a time": {
			answering: "abc", sound: []uint64{1}, want: []dataState{dataTrusted, dataToReplace, dataQuarantined}, unmended: true,
		},
		"the quorum needs the damaged one": {
			answering: "ab", sound: []uint64{1}, want: []dataState{dataTrusted, dataQuarantined}, unmended: true,
		},
		"none is sound": {answering: "abc", want: []dataState{dataTrusted, dataTrusted, dataTrusted}, unmended: true},
	} {
		var voters []polledMember
		for _, letter := range c.answering {
			voters = append(voters, voter(string(letter)))
		}
		states, unmended := decideDataStates(voters, c.sound, majority(3))
		require.Equal(t, c.want, states, name)
		require.Equal(t, c.unmended, unmended, name)
	}
}

func TestWhichCopiesAreSound(t *testing.T) {
	t.Parallel()
	voters := []polledMember{voter("a"), voter("b"), voter("c")}
	for name, c := range map[string]struct {
		// passing has a letter for each copy that authenticates.
		passing string
		// digests are by member. A member of the first release has none.
		digests [3]etcdfile.Digest
		// want is nil if nothing says whose data is right.
		want []uint64
	}{
		"all pass and agree":                       {"abc", [3]etcdfile.Digest{7, 7, 7}, []uint64{1, 2, 3}},
		"all pass, and one has lost a key":         {"abc", [3]etcdfile.Digest{8, 7, 7}, []uint64{2, 3}},
		"two share a damaged key":                  {"c", [3]etcdfile.Digest{8, 8, 7}, []uint64{3}},
		"one has a damaged key":                    {"ab", [3]etcdfile.Digest{7, 7, 8}, []uint64{1, 2}},
		"one that passes has lost a key":           {"ab", [3]etcdfile.Digest{8, 7, 7}, []uint64{2}},
		"two pass, and all differ":                 {"ab", [3]etcdfile.Digest{7, 8, 9}, nil},
		"none passes":                              {"", [3]etcdfile.Digest{7, 7, 7}, []uint64{}},
		"none passes, and two share a damaged key": {"", [3]etcdfile.Digest{7, 8, 8}, nil},
		"two pass, and cannot be compared":         {"ab", [3]etcdfile.Digest{7, 0, 7}, []uint64{1, 2}},
		"none passes, and all differ":              {"", [3]etcdfile.Digest{7, 8, 9}, nil},
		"none passes, and one sends no digest":     {"", [3]etcdfile.Digest{7, 0, 7}, []uint64{}},
	} {
		var passing []polledMember
		for _, letter := range c.passing {
			passing = append(passing, voter(string(letter)))
		}
		sound, err := soundCopies(voters, passing, majority(3), func(of []polledMember, _ hashRequest) (hashes []hashResponse, _ error) {
			for _, member := range of {
				digest := c.digests[member.MemberID-1]
				hashes = append(hashes, hashResponse{Hash: uint32(digest), Digest: digest, Compacted: int64(min(digest, 1))})
			}
			return hashes, nil
		})
		require.ElementsMatch(t, c.want, sound, name)
		require.Equal(t, c.want == nil, errors.Is(err, errNoMajority), name)
	}
}

func TestTheMembersThatDifferAreNamed(t *testing.T) {
	t.Parallel()
	_, err := agreeingMajority([]polledMember{voter("a"), voter("b"), voter("c")}, []hashResponse{{Digest: 7}, {Digest: 8}, {Digest: 7}}, 3)
	require.EqualError(t, err, "too few members have the same data: a and c, against b")
}

func TestAnAlarmIsClearedOnlyAfterACheckUnderAnAlarm(t *testing.T) {
	t.Parallel()
	const alarmed = true
	require.False(t, lastCheck{}.covers("", alarmed), "when no member answers")
	quiet := lastCheck{until: time.Now().Add(time.Hour), situation: "s"}
	require.True(t, quiet.covers("s", !alarmed))
	require.False(t, quiet.covers("s", alarmed))
	underAlarm := lastCheck{until: time.Now().Add(time.Hour), situation: "s", alarmed: true}
	require.True(t, underAlarm.covers("s", alarmed))
	require.False(t, underAlarm.covers("another", alarmed))
}

func TestHashesDecideOnlyByAQuorum(t *testing.T) {
	t.Parallel()
	voters := []polledMember{voter("a"), voter("b"), voter("c")}
	for name, c := range map[string]struct {
		hashes []hashResponse
		want   []uint64
	}{
		"all agree":                 {hashes: []hashResponse{{Hash: 7}, {Hash: 7}, {Hash: 7}}, want: []uint64{1, 2, 3}},
		"the first differs":         {hashes: []hashResponse{{Hash: 8}, {Hash: 7}, {Hash: 7}}, want: []uint64{2, 3}},
		"all differ":                {hashes: []hashResponse{{Hash: 7}, {Hash: 8}, {Hash: 9}}},
		"two answer, and differ":    {hashes: []hashResponse{{Hash: 7}, {Hash: 8}}},
		"one has compacted further": {hashes: []hashResponse{{Hash: 7}, {Hash: 7}, {Hash: 8, Compacted: 5}}},
	} {
		sound, err := agreeingMajority(voters[:len(c.hashes)], c.hashes, majority(3))
		require.Equal(t, c.want, sound, name)
		require.Equal(t, c.want == nil, err != nil, name)
	}
}

func TestUnmendedDamageIsCheckedAgainWhenSomethingChanges(t *testing.T) {
	t.Parallel()
	situationWith := func(change func(*polledMember)) string {
		return situationOf([]polledMember{voter("a"), voter("b", change)})
	}
	before := situationWith(func(*polledMember) {})
	require.Equal(t, before, situationWith(func(b *polledMember) { b.DataState = dataQuarantined }), "that is the check's own result")
	require.NotEqual(t, before, situationWith(func(b *polledMember) { b.DataState = dataInDoubt }))
	require.NotEqual(t, before, situationWith(func(b *polledMember) { b.Damaged = 1 }))
	require.NotEqual(t, before, situationWith(func(b *polledMember) { b.Boot = "restarted" }))
	require.NotEqual(t, before, situationOf([]polledMember{voter("a"), voter("b"), voter("c")}))
}
