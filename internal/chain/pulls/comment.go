package pulls

import (
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain/forge"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

// This file words the comment, in Markdown. It does no I/O.
// All text that is not ours stands in a code span or a code block, where no forge sees Markdown, a mention or a command.

const (
	shortCommit = 12
	// maxLine limits one line of text that is not ours.
	maxLine = 500
	// maxDestroyed is how many destroyed resources of one instance are named at the top.
	maxDestroyed = 30
	// reserve leaves room for the marker, the closing line and the end of a block.
	reserve = 3000
)

// markdown is a comment that is being written. What does not fit is left out.
type markdown struct {
	text strings.Builder
	mask func(string) string
	cut  bool
}

// add takes a format of our own. Its arguments must have gone through code or block.
func (m *markdown) add(format string, args ...any) {
	piece := fmt.Sprintf(format, args...)
	m.cut = m.cut || !m.fits(len(piece))
	if !m.cut {
		m.text.WriteString(piece)
	}
}

func (m *markdown) fits(size int) bool { return m.text.Len()+size <= forge.MaxComment-reserve }

// line makes one masked line of any text.
func (m *markdown) line(text string) string {
	// Some forges look for mentions in code too.
	text = strings.ReplaceAll(problem.Printable(m.mask(text)), "@", "@\u200b")
	return problem.Shorten(text, maxLine)
}

var backticks = lazyregexp.New("`+")

// fenceFor returns a run of backticks that the text cannot end.
func fenceFor(text string, least int) string {
	for _, run := range backticks().FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func (m *markdown) code(text string) string {
	text = m.line(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// block adds a code block between two pieces of our own, with as many of its lines as fit into room bytes.
func (m *markdown) block(before string, lines []string, after string, room int) {
	var body strings.Builder
	isShort := false
	for _, line := range lines {
		line = m.line(line)
		isShort = body.Len()+len(line) > room || !m.fits(len(before)+body.Len()+len(line)+3*maxLine)
		if isShort {
			break
		}
		body.WriteString(line + "\n")
	}
	if isShort {
		body.WriteString("… the rest is in the console\n")
	}
	fence := fenceFor(body.String(), 3)
	m.add("%s%sdiff\n%s%s\n%s\n", before, fence, body.String(), fence, after)
}

// linked returns words as a link, if there is an address.
func linked(words, address string) string {
	if address == "" {
		return words
	}
	return "[" + words + "](" + strings.NewReplacer("(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E", "\n", "").Replace(address) + ")"
}

// comment has what matters most first, since its end may be cut.
func (r report) comment(mask func(string) string) string {
	m := &markdown{mask: mask}
	m.add("### Plan of chain %s\n\n", m.code(r.Chain))
	r.addDestroyed(m)
	r.addAfterMerge(m)
	switch {
	case r.Problem != "":
		lines := strings.Split("! "+strings.ReplaceAll(r.Problem, "\n", "\n! "), "\n")
		m.block("**The chain file would be refused, so nothing is planned.**\n\n", lines, "", maxProblem)
	case r.Unasked && !r.Merged:
		m.add("This is from a fork, so it is not planned. A plan runs its code with the chain's secrets. Read the code first, and then run:\n\n%s\n\n", m.code(r.planCommand()))
	case len(r.Instances) == 0:
		m.add("This pull request touches no instance.\n\n")
	}
	planned := slices.DeleteFunc(slices.Clone(r.Instances), func(one instance) bool { return one.Run+one.Refusal+one.Note == "" })
	for _, one := range planned {
		r.addInstance(m, one)
	}
	if !r.Merged && r.status().State == forge.Failure {
		m.add("\nIf the cause is outside this pull request, mend it, and then plan again with %s\n", m.code(r.planCommand()))
	}
	for _, one := range planned {
		if changes := r.plans[one.Name].Changes; len(changes) > 0 {
			before := "\n<details><summary>Show the changes</summary>\n\nIn " + m.code(one.Name) + ":\n\n"
			m.block(before, describeChanges(r.plans[one.Name]), "\n</details>\n", forge.MaxComment/len(planned))
		}
	}
	if m.cut {
		m.text.WriteString("\n**This comment is cut short.** " + linked("The console", link(r.chain, "", r.chain.Instances[0].Instance, "")) + " has the rest.\n")
	}
	return m.text.String() + "\n" + r.footer(m)
}

func (r report) planCommand() string {
	return fmt.Sprintf("tfstate chain plan %s --remote --pull %d --ref %.12s", problem.Arg(r.Chain), r.Number, r.Head)
}

func (r report) footer(m *markdown) string {
	head := m.code(r.Head[:min(len(r.Head), shortCommit)])
	if r.OfMerge {
		return "<sub>This is about commit " + head + ", as merged into its target. Secrets are masked.</sub>\n"
	}
	return "<sub>This is about commit " + head + " as it is, without newer commits of its target. Secrets are masked.</sub>\n"
}

func (r report) addDestroyed(m *markdown) {
	var lines []string
	count := 0
	isKnown := len(r.plans) > 0
	for _, one := range r.Instances {
		plan, hasRun := r.plans[one.Name]
		hasPlans := plan.Run.Result == api.RunSucceeded || plan.Run.Result == api.RunDenied
		isKnown = isKnown && one.Refusal == "" && (!hasRun || hasPlans && len(plan.Waiting) == 0)
		named := plan.Changes[:min(plan.Destructive, len(plan.Changes), maxDestroyed)]
		for _, change := range named {
			lines = append(lines, fmt.Sprintf("- %s: %s %s in %s", one.Name, change.Verbs(), change.Subject(), change.Module))
		}
		// The counts are right even if not all changes could be stored.
		total := max(plan.Counts().Destroy+plan.Counts().Forget, plan.Destructive)
		if total > len(named) {
			lines = append(lines, fmt.Sprintf("- %s: and %d more", one.Name, total-len(named)))
		}
		count += total
	}
	switch {
	case count > 0:
		m.block(fmt.Sprintf("**Resources that would be destroyed, replaced or forgotten: %d**\n\n", count), lines, "", forge.MaxComment/4)
	case isKnown:
		m.add("**Nothing would be destroyed.**\n\n")
	}
}

func (r report) addAfterMerge(m *markdown) {
	if !r.Merged {
		return
	}
	m.add("**After the merge:**\n\n")
	if r.Landed == "" {
		m.add("- The cluster has yet to take the commit.\n")
	}
	for _, one := range r.Instances {
		if one.After.State != "" {
			m.add("- %s %s: %s\n", m.code(one.Name), linked(one.After.word(), one.After.link(r.chain, one.Name)), m.code(one.After.Text))
		}
	}
	m.add("\n**Before the merge:**\n\n")
}

func (r report) addInstance(m *markdown, one instance) {
	_, words := r.standing(one)
	m.add("- %s: %s\n", m.code(one.Name), linked(words, r.planLink(one)))
	plan := r.plans[one.Name]
	details := []string{one.Refusal, one.Note}
	if plan.Run.Result != api.RunSucceeded && plan.Run.Result != api.RunDenied {
		details = append(details, plan.Run.Message)
	}
	for _, result := range plan.Policies {
		if result.Level != api.PolicyPass {
			details = append(details, result.Module+": "+result.String())
		}
	}
	for _, module := range plan.Waiting {
		details = append(details, fmt.Sprintf("%s cannot be planned yet, since it waits for %s", module.Name, strings.Join(module.WaitingFor, ", ")))
	}
	for _, module := range plan.Run.Modules {
		if module.Status == api.ModuleRemoved {
			details = append(details, module.Name+" is no longer in the file, and is left alone")
		}
	}
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	for _, detail := range details[:min(len(details), maxDestroyed)] {
		m.add("  - %s\n", m.code(detail))
	}
}

func describeChanges(plan api.Plan) (lines []string) {
	for _, change := range plan.Changes {
		lines = append(lines, "# "+change.Heading())
		for _, attribute := range change.Attributes {
			lines = append(lines, attribute.Line())
		}
		if change.Omitted > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more attributes", change.Omitted))
		}
	}
	if more := plan.Total - len(plan.Changes); more > 0 {
		lines = append(lines, fmt.Sprintf("# and %d more changes", more))
	}
	return lines
}
