package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

const (
	// shortListSize is how much of a list the overview shows.
	shortListSize = 10
	// oldLock is the age at which a lock without a lease needs attention.
	oldLock = time.Hour
)

// shortPaging asks for one item more than is shown, to learn whether there are more.
var shortPaging = api.Paging{Limit: shortListSize + 1}

type overview struct {
	// Cluster is nil without admin:*, and on an external etcd.
	Cluster    *api.ClusterStatus
	Healthy    int
	InUse      int64
	LastBackup time.Time
	Offsite    []api.OffsiteStatus
	// Serving is false if there is no quorum. The locks, the activity and the states are then not known.
	Serving   bool
	Attention []concern
	Locks     api.Page[api.Lock]
	Recent    []api.AuditEntry
	States    api.Page[api.State]
}

// concern is something that waits for a person.
type concern struct {
	Tone, Subject, Text, Hint string
	// Action is the text of the button that leads to Link.
	Link, Action string
}

func showOverview(r *request) error {
	var o overview
	notReady := r.client().Ready(r.Context())
	o.Serving = notReady == nil
	if r.console.HasMembers && r.caller.RequireAdmin() == nil {
		status, err := call(r, api.GetCluster, api.NoParams{})
		if err != nil {
			return err
		}
		o.addCluster(status)
	}
	lostQuorumIsShown := o.Cluster != nil && !o.Cluster.Quorum
	if o.Serving {
		if err := o.addFromStore(r); err != nil {
			return err
		}
	} else if !lostQuorumIsShown {
		o.add(concern{Tone: "bad", Text: notReady.Error(), Hint: problem.HintOf(notReady)})
	}
	return render(r, "overview", pageInfo{Title: "Overview", Section: "overview", Refresh: 5}, o)
}

func (o *overview) add(c concern) { o.Attention = append(o.Attention, c) }

func (o *overview) addCluster(status api.ClusterStatus) {
	o.Cluster = &status
	o.Offsite = status.Offsite()
	if !status.Quorum {
		o.add(concern{Tone: "bad", Text: status.Summary, Hint: status.Hint})
	}
	for _, m := range status.Members {
		o.InUse = max(o.InUse, m.SizeInUse)
		if m.LastBackup.After(o.LastBackup) {
			o.LastBackup = m.LastBackup
		}
		if m.Healthy {
			o.Healthy++
		} else if status.Quorum {
			o.add(concern{Tone: "bad", Subject: "Member " + m.Name, Text: m.Problem, Hint: status.Hint})
		}
	}
	for _, warning := range status.Warnings {
		o.add(concern{Tone: "warn", Text: warning})
	}
}

func (o *overview) addFromStore(r *request) error {
	for _, add := range []func(*request) error{o.addRefused, o.addChains, o.addLocks, o.addActivity} {
		if err := add(r); err != nil {
			return err
		}
	}
	return nil
}

// shortList takes parameters with shortPaging. The page's Next is not empty if items were left out.
func shortList[Params, Item any](r *request, op api.Operation[Params, api.Page[Item]], params Params) (api.Page[Item], error) {
	page, err := call(r, op, params)
	return shorten(page.Items), err
}

func shorten[Item any](items []Item) api.Page[Item] {
	if len(items) > shortListSize {
		return api.Page[Item]{Items: items[:shortListSize], Next: "more"}
	}
	return api.Page[Item]{Items: items}
}

func (o *overview) addRefused(r *request) error {
	page, err := shortList(r, api.ListStates, api.ListStatesParams{Refused: true, Paging: shortPaging})
	for _, s := range page.Items {
		o.add(concern{
			Tone: "bad", Subject: s.Name,
			Text: english.Plural(s.Refused, "refused write waits", "refused writes wait") + " to be adopted or dismissed",
			Link: link("/ui/state/history", "name", s.Name), Action: "Review",
		})
	}
	if page.Next != "" {
		o.add(concern{Tone: "bad", Text: "more states have refused writes", Link: "/ui/states?show=refused", Action: "See all"})
	}
	return err
}

func (o *overview) addChains(r *request) error {
	page, err := shortList(r, api.ListChains, api.ListChainsParams{Attention: true, Paging: shortPaging})
	for _, c := range page.Items {
		id := instanceOf(c)
		item := concern{Tone: "bad", Subject: "Chain " + id.String(), Text: c.Message, Link: chainLink(id), Action: "Open"}
		if c.Phase != api.PhaseFailed {
			item.Tone = "warn"
		}
		if c.Paused && c.Phase != api.PhasePending {
			item.Text = "it is paused, so nothing runs; " + c.Message
		}
		if c.PlanRun != "" {
			item.Link = instanceLinks{id}.Link("/ui/chain/plan", "run", c.PlanRun)
			item.Action = "Review"
		}
		o.add(item)
	}
	if page.Next != "" {
		o.add(concern{Tone: "warn", Text: "more chains need attention", Link: "/ui/chains?show=attention", Action: "See all"})
	}
	return err
}

func (o *overview) addLocks(r *request) error {
	page, err := call(r, api.ListLocks, api.Paging{Limit: api.MaxPageSize})
	o.setLocks(page.Items)
	return err
}

// setLocks looks at more locks than it lists, since the runs that are alive must not hide one that has died.
func (o *overview) setLocks(locks []api.Lock) {
	o.Locks = shorten(locks)
	old := shorten(slices.DeleteFunc(slices.Clone(locks), mayBeInUse))
	for _, lock := range old.Items {
		o.add(concern{
			Tone: "warn", Subject: lock.Name,
			Text: fmt.Sprintf("locked %s by %s, whose run may have died", ago(lock.Since), cmp.Or(lock.Who, lock.Actor)),
			Link: link("/ui/state", "name", lock.Name), Action: "Open",
		})
	}
	if old.Next != "" {
		o.add(concern{Tone: "warn", Text: "more locks are old", Link: "/ui/locks", Action: "See all"})
	}
}

// mayBeInUse is true for any lock with a lease. That would have expired if its holder had died.
func mayBeInUse(lock api.Lock) bool { return lock.LeaseTTL != 0 || time.Since(lock.Since) <= oldLock }

// addActivity shows the last writes. Those who may not read the audit log see a few states instead.
func (o *overview) addActivity(r *request) (err error) {
	if r.caller.MayAudit() {
		recent, err := shortList(r, api.ListAudit, api.AuditParams{Action: "state.write", Paging: shortPaging})
		if err != nil {
			return err
		}
		o.Recent = recent.Items
	}
	if len(o.Recent) == 0 {
		o.States, err = shortList(r, api.ListStates, api.ListStatesParams{Paging: shortPaging})
	}
	return err
}
