// Manuals writes the man pages and shell completions that the packages ship, into the folder that it is given.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"tfstate/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manuals DIR")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil { //nolint:gosec // for all to read
		return err
	}
	root := cli.Root()
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(completions, "tfstate.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_tfstate")),
		root.GenFishCompletionFile(filepath.Join(completions, "tfstate.fish"), true),
		writePages(root, man),
	)
}

// cobra takes help texts for Markdown, in which these would vanish.
var literal = strings.NewReplacer("*", `\*`, "<", `\<`, "_", `\_`)

func writePages(cmd *cobra.Command, dir string) error {
	cmd.DisableAutoGenTag, cmd.Long = true, literal.Replace(cmd.Long)
	var page bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&page, gzip.BestCompression)
	err := errors.Join(doc.GenMan(cmd, &doc.GenManHeader{Section: "1", Source: "tfstate", Manual: "tfstate manual"}, packed), packed.Close())
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1.gz"
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o644)) //nolint:gosec // for all to read
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			err = errors.Join(err, writePages(child, dir))
		}
	}
	return err
}
