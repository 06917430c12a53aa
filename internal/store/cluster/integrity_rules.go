package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file decides which copies of the data are sound, and what becomes of the others.

// hasher is Integrity.hashAll.
type hasher func([]polledMember, hashRequest) ([]hashResponse, error)

// soundCopies returns the IDs of the voters that the others may copy from.
//
// A copy that has lost a key still passes, so those that pass must also agree. If they do not, the keys of all voters decide.
// A damaged value does not change those.
func soundCopies(voters, passing []polledMember, quorum int, hash hasher) ([]uint64, error) {
	switch len(passing) {
	case 0:
		// No majority decides here, since members that have copied a damaged key agree with each other.
		_, err := withSameKeys(voters, len(voters), hash)
		return nil, err
	case 1:
		return idsOf(passing), nil
	}
	hashes, err := hash(passing, hashRequest{})
	if err != nil {
		return nil, err
	}
	agreeing, err := agreeingMajority(passing, hashes, min(quorum, len(passing)))
	switch {
	case err == nil, len(passing) == len(voters):
		return agreeing, err
	case errors.Is(err, errNotComparable):
		return idsOf(passing), nil // The alarm may be what keeps them so, and there is known damage to mend.
	}
	sameKeys, err := withSameKeys(voters, quorum, hash)
	if err != nil {
		return nil, err
	}
	hasOtherKeys := func(voter polledMember) bool { return !slices.Contains(sameKeys, voter.MemberID) }
	rest := slices.DeleteFunc(slices.Clone(passing), hasOtherKeys)
	if len(rest) == 0 || len(rest) == len(passing) {
		return nil, errNoMajority
	}
	return soundCopies(voters, rest, quorum, hash)
}

func idsOf(voters []polledMember) (ids []uint64) {
	for _, voter := range voters {
		ids = append(ids, voter.MemberID)
	}
	return ids
}

// withSameKeys is agreeingMajority by the digests alone. Beside a member of the first release, which has none, all agree.
func withSameKeys(voters []polledMember, needed int, hash hasher) ([]uint64, error) {
	hashes, err := hash(voters, hashRequest{DigestOnly: true})
	if err != nil {
		return nil, err
	}
	for i, full := range hashes {
		hashes[i] = hashResponse{Digest: full.Digest}
	}
	return agreeingMajority(voters, hashes, needed)
}

var (
	errNoMajority    = errors.New("too few members have the same data")
	errNotComparable = errors.New("their hashes cannot be compared until the next compaction")
)

// agreeingMajority returns the IDs of a quorum of voters that have the same data. The hashes are in the order of the voters.
func agreeingMajority(voters []polledMember, hashes []hashResponse, quorum int) ([]uint64, error) {
	compactedAlike := !slices.ContainsFunc(hashes, func(hash hashResponse) bool { return hash.Compacted != hashes[0].Compacted })
	allHaveDigests := !slices.ContainsFunc(hashes, func(hash hashResponse) bool { return hash.Digest == 0 })
	if !compactedAlike && !allHaveDigests {
		return nil, errNotComparable
	}
	alike := map[hashResponse][]polledMember{}
	for i, hash := range hashes {
		var compared hashResponse
		if compactedAlike {
			compared.Hash = hash.Hash
		}
		if allHaveDigests {
			compared.Digest = hash.Digest
		}
		alike[compared] = append(alike[compared], voters[i])
	}
	var groups []string
	for _, group := range alike {
		if len(group) >= quorum {
			return idsOf(group), nil
		}
		var names []string
		for _, voter := range group {
			names = append(names, voter.name)
		}
		groups = append(groups, strings.Join(names, " and "))
	}
	slices.Sort(groups)
	return nil, fmt.Errorf("%w: %s", errNoMajority, strings.Join(groups, ", against "))
}

// decideDataStates returns the state of each voter's data, given the IDs of those that are sound.
//
// A member loses its vote while its data is replaced. So one is replaced at a time, and only if the quorum can do without it.
// If no copy is sound there is nothing better to copy, and all go on serving what they can read.
func decideDataStates(voters []polledMember, sound []uint64, quorum int) (states []dataState, unmended bool) {
	states = make([]dataState, len(voters))
	canSpareOne := len(voters) > quorum
	for i, voter := range voters {
		switch {
		case len(sound) == 0:
			states[i] = dataTrusted
			unmended = true
		case slices.Contains(sound, voter.MemberID):
			states[i] = dataTrusted
		case canSpareOne:
			states[i] = dataToReplace
			canSpareOne = false
		default:
			states[i] = dataQuarantined
			unmended = true
		}
	}
	return states, unmended
}
