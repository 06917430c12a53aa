package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// mirrorFullPercent is the part of mirror.max_size from which the mirror counts as nearly full.
const mirrorFullPercent = 90

func (c *checker) mirror(connect func() (*client.Client, error)) string {
	if c.status == nil {
		c.skipWithoutMember()
		return ""
	}
	status, err := fetchMirror(c.ctx, connect)
	if err != nil {
		c.add(Skip, "the mirror cannot be examined: "+err.Error(), "run this again once the cluster serves")
		return ""
	}
	if status.Archives == 0 {
		return "the mirror is empty"
	}
	const hint = "docs/operate/mirrors.md says how archives come back"
	for _, member := range status.Members {
		switch {
		case member.Missing > 0:
			c.add(Warn, fmt.Sprintf("member %s lacks %s: %s", member.Name, english.Plural(member.Missing, "archive", ""),
				cmp.Or(member.Problem, "it is fetching them")), hint)
		case member.Problem != "":
			c.add(Warn, fmt.Sprintf("it is not known what member %s has: %s", member.Name, member.Problem), hint)
		}
	}
	used := fmt.Sprintf("%s of %s", problem.Size(status.Size), problem.Size(status.MaxSize))
	if status.Size > status.MaxSize/100*mirrorFullPercent {
		c.add(Warn, "the mirror is nearly full, with "+used, "remove what nobody uses with `tfstate mirror rm`, or raise mirror.max_size")
	}
	return fmt.Sprintf("every member has the mirror's %s, which take %s", english.Plural(status.Archives, "archive", ""), used)
}

// fetchMirror does not wait for a quorum for as long as a member would hold the request.
func fetchMirror(ctx context.Context, connect func() (*client.Client, error)) (api.MirrorStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cluster, err := connect()
	if err != nil {
		return api.MirrorStatus{}, err
	}
	if err := cluster.Ready(ctx); err != nil {
		return api.MirrorStatus{}, err
	}
	return client.Call(ctx, cluster, api.GetMirrorStatus, api.NoParams{})
}
