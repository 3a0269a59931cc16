// Preview shows what manifests would become, with no cluster.
//
//	go run ./examples/preview [-o yaml] [-pool-label KEY] [FILE|DIR|-]...
//
// It previews InstanceSets (v1 and v1alpha1), YurtAppSets, YurtAppDaemons,
// Placements, the example FleetApps and ResourceGraphDefinitions, and with no
// argument its own samples.
// NodePools and PlacementDecisions come from the same input. Add the output of
// "kubectl get deploy,sts,pods,pvc,controllerrevisions -o yaml", and the plans
// say what would change in that cluster, and why. For a StatefulSet, they say what
// adopting its pods would do, and -o yaml prints the InstanceSet that it converts to.
//
// A field that the library does not know is ignored, with a note. The exit status
// is 1 if there is nothing to preview or if any manifest is bad; the good ones
// that do not depend on it still print. It is 2 for a bad flag.
//
// Of a definition it checks the fields, the ids and the references between
// resources. It has no graph builder, so it checks no types and evaluates nothing.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"
)

func main() {
	os.Exit(run(os.Args[1:], time.Now(), os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, now time.Time, stdin io.Reader, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("preview [FILE|DIR|-]...", flag.ContinueOnError)
	flags.SetOutput(stderr)
	format := flags.String("o", "table", "output `format`: table, or yaml for the rendered objects")
	poolLabel := flags.String("pool-label", "", "make pools from the input's Nodes by this label `key`, in place of NodePools")
	paths, err := parseAnywhere(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	write, known := formats[*format]
	if !known {
		fmt.Fprintf(stderr, "-o %s: want table or yaml\n", *format)
		return 2
	}

	p := previewer{input: readInput(paths, stdin), now: now, poolLabel: *poolLabel}
	for _, view := range p.views() {
		if err := write(stdout, view); err != nil {
			p.errs = append(p.errs, err)
		}
	}
	for _, note := range p.notes {
		fmt.Fprintln(stderr, "note:", oneLine(note))
	}
	for _, err := range p.errs {
		fmt.Fprintln(stderr, "error:", oneLine(err.Error()))
	}
	return min(len(p.errs), 1)
}

// parseAnywhere lets flags follow paths, as kubectl does.
func parseAnywhere(flags *flag.FlagSet, args []string) (paths []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return paths, err
		}
		paths, args = append(paths, flags.Arg(0)), flags.Args()[1:]
	}
}
