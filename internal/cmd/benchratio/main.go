// Benchratio reads the output of "go test -bench" and prints each benchmark
// named X/ours as a ratio to X/yardstick, from the best run of each. Where the
// name holds n=SIZE, it also prints the growth of both from a tenth of that size.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

var (
	resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op(?:.*?\s(\d+) B/op)?`)
	lastZero   = regexp.MustCompile(`(/n=\d+)0/`)
)

type cost struct{ nanoseconds, bytes float64 }

func main() {
	if err := run(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(in io.Reader, out io.Writer) error {
	order, best, err := parse(in)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BENCHMARK\tTIME\tRATIO TO YARDSTICK\tGROWTH IN TIME\tTHE YARDSTICK'S\tIN MEMORY")
	for _, name := range order {
		stem, ok := strings.CutSuffix(name, "/ours")
		if !ok {
			continue
		}
		ours, growth := best[name], "-\t-\t-"
		yardstick, ok := best[stem+"/yardstick"]
		if !ok {
			return fmt.Errorf("%s has no yardstick", stem)
		}
		tenth := lastZero.ReplaceAllString(stem+"/", "$1/")
		if small, ok := best[tenth+"ours"]; ok && tenth != stem+"/" {
			growth = fmt.Sprintf("%.1f\t%.1f\t%.1f", ours.nanoseconds/small.nanoseconds,
				yardstick.nanoseconds/best[tenth+"yardstick"].nanoseconds, max(ours.bytes, 1)/max(small.bytes, 1))
		}
		fmt.Fprintf(table, "%s\t%v\t%.2f\t%s\n", stem, time.Duration(ours.nanoseconds), ours.nanoseconds/yardstick.nanoseconds, growth)
	}
	return table.Flush()
}

func parse(in io.Reader) (order []string, best map[string]cost, err error) {
	best = map[string]cost{}
	pkg, lines := "", bufio.NewScanner(in)
	for lines.Scan() {
		if name, ok := strings.CutPrefix(lines.Text(), "pkg: "); ok {
			pkg = path.Base(name)
		}
		match := resultLine.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		var c cost
		if c.nanoseconds, err = strconv.ParseFloat(match[2], 64); err != nil {
			return nil, nil, err
		}
		c.bytes, _ = strconv.ParseFloat(match[3], 64) // digits, or absent without -benchmem
		name := pkg + " " + match[1]
		earlier, seen := best[name]
		if !seen {
			order = append(order, name)
		}
		if !seen || c.nanoseconds < earlier.nanoseconds {
			best[name] = c
		}
	}
	return order, best, lines.Err()
}
