package doctor

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"tfstate/internal/backup/fork"
)

func (c *checker) forks() string {
	if c.status == nil {
		c.checkSavedForks()
		c.skipWithoutMember()
		return ""
	}
	for _, member := range c.status.Members {
		if member.PendingForks > 0 {
			why := cmp.Or(member.ForkProblem, "it does so once it serves")
			message := fmt.Sprintf("member %s has yet to hand over the data of a fork: %s", member.Name, why)
			c.add(Fail, message, "keep its data directory; docs/operate/forks.md has more")
			c.cover("member " + member.Name + ", which has yet to hand over")
		}
	}
	if kept := c.status.KeptFromForks; kept > 0 {
		c.add(Fail, english.Plural(kept, "item from a fork awaits", "items from a fork await")+" a decision", "run `tfstate cluster fork list`")
		c.cover("the cluster has forked")
	}
	return "nothing from a fork awaits a decision"
}

// checkSavedForks checks what can be known without the member.
func (c *checker) checkSavedForks() {
	copies, err := fork.Folder(c.cfg.DataDir.Forks()).Pending()
	if err != nil {
		c.addError(err, "run this as the user that runs the member")
	}
	for _, saved := range copies {
		c.add(Fail, saved.Backup()+" may hold data that the cluster lacks", "keep it, and start the member, which hands it over")
	}
}
