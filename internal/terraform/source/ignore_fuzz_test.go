package source

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzIgnorePatterns(f *testing.F) {
	f.Add("*.log\n!kept.log\n/build/\n", "kept.log")
	f.Add("# comment\r\n\r\n**/a/**\r\n", "b")
	f.Add("[\n\\\n!\n/\n**\n", "main.tf")
	f.Add("# caf\xe9\n", "secret.tfvars")
	plain := regexp.MustCompile(`^\w[\w.-]*$`)
	f.Fuzz(func(t *testing.T, earlier, name string) {
		// With a zero byte, the file may pass for UTF-16.
		if !plain.MatchString(name) || strings.Contains(earlier, "\x00") {
			return
		}
		ignores := func(text, path string) bool { return parsePatterns([]byte("#\n"+text), "app").match(path, false) }
		inside := "app/" + name
		require.True(t, ignores(earlier+"\n"+name, inside), "the last line decides")
		require.False(t, ignores(earlier+"\n!"+name+"\r\n", inside), "the last line decides")
		require.Equal(t, ignores(earlier, inside), ignores(earlier+"\n\n#"+name, inside), "a comment changes nothing")
		require.Equal(t, ignores(earlier, inside), ignores(strings.ReplaceAll(earlier, "\n", "\r\n"), inside), "nor do the line ends")
		require.False(t, ignores(earlier, "other/"+name), "a file holds only in its own folder")
	})
}
