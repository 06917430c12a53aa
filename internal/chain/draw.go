package chain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Graph is a chain's modules in an order in which they can be applied.
type Graph struct {
	Chain   string `json:"chain"`
	Modules []Node `json:"modules"`
}

// Node is a module in a Graph.
type Node struct {
	Name string `json:"name"`
	// Stage counts from 1. The modules of one stage can run together.
	Stage int      `json:"stage"`
	Needs []string `json:"needs"`
	// Inputs maps variables to the MODULE.OUTPUT that they get.
	Inputs map[string]string `json:"inputs"`
}

// Graph describes the chain with its wiring.
func (c *Chain) Graph(wiring map[string]Wiring) Graph {
	g := Graph{Chain: c.Chain}
	for i, stage := range c.Stages() {
		for _, m := range stage {
			n := Node{Name: m.Name, Stage: i + 1, Needs: append([]string{}, m.Needs...), Inputs: map[string]string{}}
			for _, b := range wiring[m.Name].Bindings {
				if b.From != nil {
					n.Inputs[b.Variable.Name] = b.From.String()
				}
			}
			if from := wiring[m.Name].Kubeconfig; from != nil {
				n.Inputs["$KUBECONFIG"] = from.String()
			}
			g.Modules = append(g.Modules, n)
		}
	}
	return g
}

// Text draws the graph for reading.
func (g Graph) Text() (lines []string) {
	lines = append(lines, g.Chain)
	for _, n := range g.Modules {
		line := fmt.Sprintf("  %d  %s", n.Stage, n.Name)
		if len(n.Needs) > 0 {
			line += " (after " + strings.Join(n.Needs, ", ") + ")"
		}
		lines = append(lines, line)
		for _, variable := range slices.Sorted(maps.Keys(n.Inputs)) {
			lines = append(lines, "       "+variable+" ← "+n.Inputs[variable])
		}
	}
	return lines
}

// Mermaid draws the graph as a flowchart. Names appear only as labels, with every sign spelt as an entity.
func (g Graph) Mermaid() (lines []string) {
	lines = append(lines, "flowchart TD")
	ids := map[string]string{}
	for i, n := range g.Modules {
		var label strings.Builder
		for _, r := range n.Name {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_. ", r) {
				label.WriteRune(r)
			} else {
				fmt.Fprintf(&label, "#%d;", r)
			}
		}
		ids[n.Name] = "m" + strconv.Itoa(i+1)
		lines = append(lines, fmt.Sprintf(`  %s["%s"]`, ids[n.Name], &label))
		for _, need := range n.Needs {
			lines = append(lines, "  "+ids[need]+" --> "+ids[n.Name])
		}
	}
	return lines
}

// DOT draws the graph for Graphviz.
func (g Graph) DOT() (lines []string) {
	lines = append(lines, "digraph "+strconv.Quote(g.Chain)+" {")
	for _, n := range g.Modules {
		lines = append(lines, "  "+strconv.Quote(n.Name)+";")
		for _, need := range n.Needs {
			lines = append(lines, "  "+strconv.Quote(need)+" -> "+strconv.Quote(n.Name)+";")
		}
	}
	return append(lines, "}")
}
