package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/serializer/json"

	"github.com/reconcilekit/reconcilekit"
)

// view is what one manifest would become.
type view struct {
	title   string
	header  []string
	rows    [][]string
	objects []reconcilekit.Object
	remarks []string
	plan    *reconcilekit.Plan // the next pass; nil for a kind with no children
}

var formats = map[string]func(io.Writer, view) error{"table": writeTable, "yaml": writeYAML}

func writeTable(out io.Writer, v view) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, oneLine(v.title))
	if len(v.rows) > 0 {
		fmt.Fprintln(table, "  "+strings.Join(v.header, "\t"))
	}
	for _, row := range v.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(oneLine(cell), "-")
		}
		fmt.Fprintln(table, "  "+strings.Join(cells, "\t"))
	}
	for _, line := range v.commentary() {
		fmt.Fprintln(table, "  "+oneLine(line))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func writeYAML(out io.Writer, v view) error {
	for _, line := range append([]string{v.title}, v.commentary()...) {
		fmt.Fprintln(out, "# "+oneLine(line))
	}
	encoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, nil, nil, json.SerializerOptions{Yaml: true})
	for _, obj := range v.objects {
		if err := encoder.Encode(obj, out); err != nil {
			return err
		}
		fmt.Fprintln(out, "---")
	}
	return nil
}

func (v view) commentary() []string {
	if v.plan == nil {
		return v.remarks
	}
	lines := append(v.remarks, "Next pass:")
	for line := range strings.SplitSeq(v.plan.String(), "\n") {
		lines = append(lines, "  "+line)
	}
	return lines
}

// oneLine keeps a manifest's text from breaking the layout or driving the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
