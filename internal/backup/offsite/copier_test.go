package offsite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/problem"
)

func newFolderSite(t *testing.T) *site {
	t.Parallel()
	return newSite(t, targettest.Folder(t))
}

func TestAnIdleStoreCostsOnlyTheDailyProof(t *testing.T) {
	s := newFolderSite(t)
	s.start()
	s.writeAndSend()
	s.awaitProof()
	rev, objects := s.revision(), len(s.catalog().objects)
	var perDay []int64
	for range 9 { // past the age at which a change would bring a full copy
		before := s.target.requests.Load()
		s.clock.Skip(day)
		s.awaitProof()
		perDay = append(perDay, s.target.requests.Load()-before)
	}
	// A listing, the newest object for its keys, the objects themselves, and the record of the proof.
	p, err := s.catalog().plan(Newest)
	require.NoError(t, err)
	for _, requests := range perDay {
		require.EqualValues(t, 3+len(p.parts)+len(p.changes), requests)
	}
	require.Len(t, s.catalog().objects, objects+len(perDay))
	require.Equal(t, rev, s.revision())

	// The next leader knows of today's proof.
	proved := s.copier.Status().LastProof
	s.stop()
	s.start()
	s.writeAndSend()
	require.Equal(t, proved, s.copier.Status().LastProof)
}

func TestAFailedProofIsReportedAndMendedWithAFullCopy(t *testing.T) {
	for name, lose := range map[string]func(*site){
		"the full copy is damaged":   func(s *site) { s.replace(s.objects(kindFull)[0], flipABit) },
		"the newest change has gone": func(s *site) { s.replace(s.objects(kindChanges)[len(s.objects(kindChanges))-1], nil) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newFolderSite(t)
			s.start()
			s.awaitProof()
			want := s.writeAndSend()
			lose(s)
			s.clock.Skip(day)
			s.awaitProof()
			require.Empty(t, s.copier.Status().ProofProblem)
			require.Greater(t, len(s.catalog().fulls), 1)
			s.requireRestores(Newest, want)
		})
	}
}

func TestAProofThatDoesNotFitOnTheDiskIsNotBegun(t *testing.T) {
	s := newFolderSite(t)
	s.start()
	s.writeAndSend()
	source := s.source()
	source.Reserve = 1 << 60
	_, err := source.Open(t.Context(), Newest)
	require.Equal(t, problem.NoSpace, problem.KindOf(err))
}

func TestTheLeaderPrunesAfterTheProofAndKeepsTheNewestMoment(t *testing.T) {
	s := newFolderSite(t)
	s.keepFor = 30 * day
	s.start()
	old := s.writeAndSend()
	s.awaitProof()
	s.clock.Skip(8 * day)
	want := s.writeAndSend()
	s.awaitProof()
	s.awaitStatus(func(api.OffsiteStatus) bool { return len(s.catalog().fulls) == 2 })
	s.requireRestores(old.at, old)

	s.clock.Skip(365 * day)
	s.awaitProof()
	require.Len(t, s.catalog().fulls, 1)
	require.Len(t, s.objects(kindProof), 1)
	s.requireRestores(Newest, want)
}

func TestTwoLeadersAtOnceOverwriteNothing(t *testing.T) {
	s := newFolderSite(t)
	s.start()
	s.writeAndSend()
	stopDeposed := s.stop
	s.start()
	var moments []snapshot
	for range 5 {
		moments = append(moments, s.writeAndSend())
	}
	stopDeposed()
	moments = append(moments, s.writeAndSend())
	for _, moment := range moments {
		s.requireRestores(moment.at, moment)
	}
}

func TestAStopSendsTheLastChanges(t *testing.T) {
	s := newFolderSite(t)
	s.tuning.SendEvery = day
	s.start()
	s.awaitSent()
	s.write(1000)
	s.awaitStatus(func(status api.OffsiteStatus) bool { return status.Lag > 0 })
	s.stop()
	s.requireRestores(Newest, s.snapshot())
}

func TestARevertedStoreIsNeverMixedWithWhatItHasLost(t *testing.T) {
	// After the revert, the store is behind the copy, or has passed it with other commits.
	for name, writes := range map[string]int{"behind": 0, "ahead": 8} {
		t.Run(name, func(t *testing.T) {
			s := newFolderSite(t)
			s.start()
			reverted := s.writeAndSend()
			s.writeAndSend()
			s.writeAndSend()
			lost := s.writeAndSend()
			s.stop()
			s.revert(reverted)
			for range writes {
				s.write(1000)
			}
			s.start()
			s.awaitSent()
			s.requireRestores(Newest, s.snapshot())
			periods := s.catalog().describe().Periods
			require.Len(t, periods, 2)
			s.requireRestores(periods[0].Until, lost)
		})
	}
}

func TestAPassingRefusalDoesNotLeaveTheCopyOnAnEarlierBranch(t *testing.T) {
	for name, refusedLists := range map[string]int64{"until the first object": 1, "until the proof": 2} {
		t.Run(name, func(t *testing.T) {
			s := newFolderSite(t)
			s.start()
			reverted := s.writeAndSend()
			s.writeAndSend()
			s.stop()
			s.revert(reverted)
			s.start()
			s.awaitSent()
			s.stop()

			s.target.refusedLists.Store(refusedLists)
			s.start()
			s.write(1000)
			harness.Eventually(t, func() error {
				s.copier.mu.Lock()
				defer s.copier.mu.Unlock()
				return harness.Check(s.copier.session != nil && s.copier.session.sequence.branch > 0, "it is on the first branch")
			})
			s.requireRestores(Newest, s.writeAndSend())
		})
	}
}

func TestARenamedObjectIsRefused(t *testing.T) {
	s := newFolderSite(t)
	s.start()
	s.writeAndSend()
	s.writeAndSend()
	s.stop()
	changes := s.objects(kindChanges)
	older, err := s.target.Get(t.Context(), changes[len(changes)-2].Name)
	require.NoError(t, err)
	s.replace(changes[len(changes)-1], func([]byte) []byte { return older })
	s.requireRefusal(Newest, "altered or renamed")
}

func TestAFolderThatIsNotMountedIsNotCreated(t *testing.T) {
	t.Parallel()
	s := newSite(t, targettest.Settings(t, "file://"+t.TempDir()+"/nas"))
	s.start()
	s.awaitStatus(func(status api.OffsiteStatus) bool { return strings.Contains(status.Problem, "nas: no such file") })
}
