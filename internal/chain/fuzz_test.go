package chain

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzModuleSource checks that the parts of a source come back as they were put together, and that nothing else is dropped.
func FuzzModuleSource(f *testing.F) {
	f.Add("https://h.invalid/a.git", "modules/net", "v1.0+b")
	f.Add("git@h.invalid:a/b", "", "main")
	f.Add("git::ssh://h.invalid/a?sshkey=x", "/", "a&b")
	plain := regexp.MustCompile(`^(\w+://)?[\w@.]+([:/][\w.]+)*//[\w./]*\?ref=[\w.+/]*$`)
	f.Fuzz(func(t *testing.T, repo, folder, ref string) {
		address := repo + "//" + folder + "?ref=" + ref
		gotRepo, gotFolder, gotRef := splitModuleSource(address)
		require.NotContains(t, gotFolder, "?")
		withoutQuery, _, _ := strings.Cut(gotRepo, "?")
		require.Contains(t, address, withoutQuery)
		if plain.MatchString(address) {
			require.Equal(t, address, gotRepo+"//"+gotFolder+"?ref="+gotRef)
		}
	})
}

// FuzzSteps checks that a reference takes no more room than its text warrants, and reads the same with its steps in quotes.
func FuzzSteps(f *testing.F) {
	for _, text := range []string{`hosts[0].name`, `tags["a b"]`, `a[1e999999999]`, `a[1e-999999999]`, `a[true]`, `a[1.5]`} {
		f.Add(text)
	}
	plain := regexp.MustCompile(`^[ -#&-~]*$`)
	f.Fuzz(func(t *testing.T, text string) {
		steps, ok := parseSteps(text)
		if !ok {
			return
		}
		require.Less(t, len(strings.Join(steps, "")), 100*len(text))
		quoted := steps[0]
		for _, step := range steps[1:] {
			quoted += "[" + strconv.Quote(step) + "]"
		}
		if plain.MatchString(strings.Join(steps, "")) {
			again, _ := parseSteps(quoted)
			require.Equal(t, steps, again)
		}
	})
}
