// Package command holds what the groups of commands share: checking arguments, connecting to a server,
// asking for confirmation, printing results, and turning errors into exit statuses.
//
// A usual command sets Args to ArgsFromUseLine and RunE to WithClient, and ends in Report or PrintList.
// Package commandtest runs one in a test, against a fake server.
package command

import "github.com/spf13/cobra"

// Root returns the top command, with the flags that every command inherits.
func Root(use, short string, children ...*cobra.Command) *cobra.Command {
	root := Group(use, short, children...)
	root.SilenceErrors = true // Execute prints them, with their hints
	root.SilenceUsage = true
	root.SetFlagErrorFunc(flagError)
	hideBoolSyntax(root)
	root.PersistentFlags().BoolP("yes", "y", false, "answer yes to every question")
	addConnectionFlags(root.PersistentFlags())

	// cobra's own "completion" is a group too, and must fail in the same way for a mistyped shell.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = runGroup
	}
	return root
}

// Version returns the version of this program.
func Version(cmd *cobra.Command) string { return cmd.Root().Version }

// Group returns a command that only holds others. Help sorts them by name.
// Their order here decides which is suggested when a mistyped name is close to several.
func Group(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, RunE: runGroup, SuggestionsMinimumDistance: 2}
	cmd.AddCommand(children...)
	return cmd
}

// AddSection adds commands that the help lists under one title.
func AddSection(parent *cobra.Command, title string, children ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range children {
		cmd.GroupID = title
	}
	parent.AddCommand(children...)
}

// runGroup makes a mistyped command a failure. Left to itself, cobra prints help and exits 0.
func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	err := UsageError(cmd, "unknown command %.80q", args[0])
	if meant := cmd.SuggestionsFor(args[0]); len(meant) > 0 {
		return err.Hint("did you mean `%s %s`?", cmd.CommandPath(), meant[0])
	}
	return err
}
