package doctor

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tfstate/internal/backup/target"
)

func (c *checker) offsite() string {
	if c.status == nil {
		c.checkOffsiteSettings()
		c.skipWithoutMember()
		return ""
	}
	targets := c.status.Offsite()
	if len(targets) == 0 {
		c.warnOfNoOffsiteCopy()
	}
	var sound []string
	for _, status := range targets {
		trouble := status.Trouble(time.Now())
		switch {
		case trouble != "":
			c.add(Fail, trouble, "the leader's log has the details; docs/operate/offsite.md has more")
			c.cover("the off-site copy at " + status.URL)
		case status.PruneProblem != "":
			c.add(Warn, fmt.Sprintf("%s cannot be pruned: %s", status.URL, status.PruneProblem), "if that is intended, set `prune: false` for it")
		case status.LastProof.IsZero():
			c.add(Warn, status.URL+" has not been proved yet", "the first proof follows the first full copy; run this again")
		}
		sound = append(sound, fmt.Sprintf("%s is %s behind, and was proved %s", status.URL, status.DescribeLag(), humanize.Time(status.LastProof)))
	}
	for _, member := range c.status.Members {
		if member.Healthy && len(member.Offsite) < len(targets) {
			c.add(Warn, fmt.Sprintf("member %s would not send to every target if it led", member.Name), "give all members the same backup.offsite")
		}
	}
	return strings.Join(sound, "; ")
}

// checkOffsiteSettings checks what can be known without the member: that there is a target, and that its files can be used.
func (c *checker) checkOffsiteSettings() {
	if len(c.cfg.Backup.Offsite) == 0 {
		c.warnOfNoOffsiteCopy()
	}
	for _, settings := range c.cfg.Backup.Offsite {
		opened, err := target.Open(settings)
		if err != nil {
			c.addError(err, "correct backup.offsite")
			continue
		}
		opened.Close()
	}
}

func (c *checker) warnOfNoOffsiteCopy() {
	c.add(Warn, "there is no off-site copy", "set backup.offsite, so that losing this site loses only seconds; docs/operate/offsite.md shows how")
}
