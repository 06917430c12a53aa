package chaincmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
)

// drawFunc returns the lines of a graph in one format.
type drawFunc func(chain.Graph) []string

var graphFormats = map[string]drawFunc{
	"text":    chain.Graph.Text,
	"mermaid": chain.Graph.Mermaid,
	"dot":     chain.Graph.DOT,
}

func newGraph() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "graph FILE",
		Short:   "Show the order of the modules, and which output reaches which variable",
		Example: "  tfstate chain graph chain.yaml --format dot | dot -Tsvg > chain.svg",
	}
	format := cmd.Flags().String("format", "text", "the `format` to draw it in: text, mermaid or dot")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		draw, ok := graphFormats[strings.ToLower(*format)]
		if !ok {
			return command.UsageError(cmd, "--format cannot be %.40q: write text, mermaid or dot", *format)
		}
		file, err := readFile(cmd, args[0])
		if err != nil {
			return err
		}
		file.given.Only = []string{} // no module will run, so no variable needs a value
		// An unknown --var fails the command, but the graph is drawn all the same.
		all, prepareErr := file.prepareToInspect(cmd)
		printErr := printGraphs(cmd, all, draw)
		return cmp.Or(prepareErr, printErr)
	}
	return withFileFlags(cmd)
}

func printGraphs(cmd *cobra.Command, all []*runner.Prepared, draw drawFunc) error {
	for _, prepared := range all {
		if err := printGraph(cmd, prepared.Graph(prepared.Wiring), draw); err != nil {
			return err
		}
	}
	return nil
}

func printGraph(cmd *cobra.Command, graph chain.Graph, draw drawFunc) error {
	if command.WantsJSON(cmd) {
		return command.PrintJSON(cmd, graph)
	}
	for _, line := range draw(graph) {
		if err := command.PrintLine(cmd, "%s", line); err != nil {
			return err
		}
	}
	return nil
}
