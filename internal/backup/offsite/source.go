package offsite

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"tfstate/internal/backup/target"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// Source is a target to read from. It needs no server.
type Source struct {
	Target target.Target
	Ring   *keyring.Ring
	// Copy names the one copy to use. If it is "", that is the copy which was in use at the moment that is asked for.
	Copy string
	// Scratch is the folder for the temporary file of a restore.
	Scratch string
	// Reserve is how much of that disk must stay free.
	Reserve int64
}

func invalid(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, format, args...)
}

// catalogs lists the copies. It fails if there is none.
func (s Source) catalogs(ctx context.Context) ([]*catalog, error) {
	listed, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	return s.catalogsIn(listed)
}

func (s Source) list(ctx context.Context) ([]target.Object, error) {
	if s.Copy != "" && !copyName().MatchString(s.Copy+"/") {
		return nil, invalid("%.80q is not the name of a copy", s.Copy).Hint("`tfstate backup list` shows the names")
	}
	return list(ctx, s.Target, s.Copy, "")
}

func (s Source) catalogsIn(listed []target.Object) ([]*catalog, error) {
	catalogs := catalogsOf(listed)
	if len(catalogs) == 0 {
		return nil, problem.New(problem.NotFound, "%s", strings.TrimSpace("the target holds no copy "+s.Copy)).
			Hint("give the URL exactly as backup.offsite has it")
	}
	return catalogs, nil
}

// choose returns the copy that was in use at a moment. It refuses to guess if two were.
func choose(catalogs []*catalog, at time.Time) (*catalog, error) {
	catalogs = slices.SortedFunc(slices.Values(catalogs), func(a, b *catalog) int { return cmp.Compare(a.epoch(), b.epoch()) })
	chosen := catalogs[0]
	for _, c := range catalogs {
		if !c.began().After(at) {
			chosen = c
		}
	}
	for _, other := range catalogs {
		_, lastChange := other.span()
		// A cluster that is idle sends only its proofs.
		lastSent := later(lastChange, other.lastProof())
		wentOn := other.epoch() < chosen.epoch() && lastSent.After(chosen.began())
		if wentOn || other.store() != chosen.store() {
			return nil, problem.New(problem.Conflict, "the target holds copies of two clusters, %s and %s; one may be from a drill", other.name, chosen.name).
				Hint("see `tfstate backup list`, and name one with --copy")
		}
	}
	return chosen, nil
}

func (c *catalog) store() string {
	id, _, _ := strings.Cut(c.name, "-")
	return id
}

func (c *catalog) epoch() int64 {
	_, text, _ := strings.Cut(c.name, "-")
	epoch, _ := strconv.ParseInt(text, 10, 64) // one that is too large gives the largest
	return epoch
}

// began returns when the copy's epoch began. An epoch is that time, to the second, and outlasts the pruning of the first objects.
func (c *catalog) began() time.Time {
	from, _ := c.span()
	latest := time.Unix(min(c.epoch(), Newest.Unix())+1, 0)
	if from.IsZero() || from.After(latest) {
		return latest
	}
	return from
}
