package offsite

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tfstate/internal/backup/target"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/store"
)

// kind is the folder of a copy that an object is in.
type kind string

const (
	kindFull    kind = "full"
	kindChanges kind = "changes"
	kindProof   kind = "proofs"
)

const (
	timeLayout = "20060102T150405.000000Z"
	// lastPart follows the number of a full copy's last part.
	lastPart = "end"

	copyPattern     = `^([a-z0-9]{8}-\d{1,19})/`
	revisionPattern = `(\d{1,18})`
	sequencePattern = `(\d{1,9})\.([a-z0-9]+)`
	timePattern     = `(\d{8}T\d{6}\.\d{6}Z)`
	randomPattern   = `-[a-z0-9]+$`
)

var (
	fullName = lazyregexp.New(copyPattern + `full/` + revisionPattern + `-` + sequencePattern + `-` + timePattern +
		`-([1-9]\d{0,5})(` + lastPart + `)?` + randomPattern)
	changesName = lazyregexp.New(copyPattern + `changes/` + revisionPattern + `-` + revisionPattern + `-` + sequencePattern +
		`-` + timePattern + `-` + timePattern + randomPattern)
	proofName = lazyregexp.New(copyPattern + `proofs/` + timePattern + randomPattern)
	copyName  = lazyregexp.New(copyPattern + `$`)
)

// sequence names a run of revisions without a break.
type sequence struct {
	// branch rises when the store's history is found to differ from the copy's, as after a revert to a snapshot.
	// Revisions repeat then, so they are compared only within a branch.
	branch int64
	id     string
}

func (s sequence) String() string { return fmt.Sprintf("%d.%s", s.branch, s.id) }

// position orders the revisions of a copy.
type position struct{ branch, rev int64 }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.branch, other.branch), cmp.Compare(p.rev, other.rev))
}

// object is what a name says.
type object struct {
	target.Object
	copy     string
	kind     kind
	sequence sequence
	// first and last are revisions. They are equal in a full copy, and so are from and until.
	first, last int64
	from, until time.Time
	// part counts from 1.
	part       int64
	isLastPart bool
}

func (o object) position() position { return position{o.sequence.branch, o.last} }

func copyOf(id store.Identity) string {
	return fmt.Sprintf("%s-%d", strings.ToLower(id.ID[:8]), id.Epoch)
}

func random() string { return strings.ToLower(rand.Text()[:8]) }

func stamp(t time.Time) string { return t.UTC().Format(timeLayout) }

// asStamped drops the precision that a name does not have.
func asStamped(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

func folderOf(name string, k kind) string { return name + "/" + string(k) }

// namesFrom sorts just before the names of the objects that end at rev or later.
func namesFrom(name string, k kind, rev int64) string {
	return fmt.Sprintf("%s/%016d", folderOf(name, k), rev)
}

// stem is the object's name without its random end.
func (o object) stem() string {
	start := namesFrom(o.copy, o.kind, o.last)
	switch o.kind {
	case kindChanges:
		return fmt.Sprintf("%s-%d-%s-%s-%s", start, o.first, o.sequence, stamp(o.from), stamp(o.until))
	case kindFull:
		stem := fmt.Sprintf("%s-%s-%s-%d", start, o.sequence, stamp(o.until), o.part)
		if o.isLastPart {
			stem += lastPart
		}
		return stem
	}
	return folderOf(o.copy, o.kind) + "/" + stamp(o.until)
}

// parseName reports false for what tfstate has not written.
func parseName(listed target.Object) (object, bool) {
	valid := true
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // the patterns allow only what fits
		return n
	}
	moment := func(text string) time.Time {
		t, err := time.Parse(timeLayout, text)
		valid = valid && err == nil
		return t
	}
	var o object
	if m := changesName().FindStringSubmatch(listed.Name); m != nil {
		o = object{
			copy: m[1], kind: kindChanges, last: number(m[2]), first: number(m[3]), sequence: sequence{number(m[4]), m[5]},
			from: moment(m[6]), until: moment(m[7]),
		}
	} else if m := fullName().FindStringSubmatch(listed.Name); m != nil {
		o = object{
			copy: m[1], kind: kindFull, last: number(m[2]), first: number(m[2]), sequence: sequence{number(m[3]), m[4]},
			from: moment(m[5]), until: moment(m[5]), part: number(m[6]), isLastPart: m[7] != "",
		}
	} else if m := proofName().FindStringSubmatch(listed.Name); m != nil {
		o = object{copy: m[1], kind: kindProof, from: moment(m[2]), until: moment(m[2])}
	}
	o.Object = listed
	return o, valid && o.kind != ""
}
