package doctor

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// mirrorFullPercent is the part of mirror.max_size from which the mirror counts as nearly full.
const mirrorFullPercent = 90

func (c *checker) mirror(cluster *client.Client) (string, error) {
	status, err := client.Call(c.ctx, cluster, api.GetMirrorStatus, api.NoParams{})
	if err != nil {
		return "", err
	}
	if status.Archives == 0 {
		return "the mirror is empty", nil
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
	return fmt.Sprintf("every member has the mirror's %s, which take %s", english.Plural(status.Archives, "archive", ""), used), nil
}
