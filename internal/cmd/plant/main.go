// Plant writes an overlay for go build that holds many bugs at once, so that trying
// them all takes one build. The environment variable MUTANT names the one that is live.
//
//	plant LIST DIR [NAME...]
//
// LIST is in the format that hack/mutants.sh describes. Plant writes DIR/overlay.json, and
// prints each bug's name, subjects and packages.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type mutant struct {
	name, file, subjects, packages string
	old, new                       string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "plant:", err)
		os.Exit(2)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: plant LIST DIR [NAME...]")
	}
	list, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	chosen, err := parse(string(list), args[2:])
	if err != nil {
		return err
	}
	byFile := map[string][]mutant{}
	for _, m := range chosen {
		byFile[m.file] = append(byFile[m.file], m)
		fmt.Println(m.name, m.subjects, m.packages)
	}
	sources := map[string]string{}
	for file, mutants := range byFile {
		text, readErr := os.ReadFile(file)
		planted, switchFile, plantErr := plant(string(text), mutants)
		if readErr != nil {
			plantErr = readErr
		}
		err = errors.Join(err, plantErr)
		sources[file], sources[filepath.Join(filepath.Dir(file), "zz_planted.go")] = planted, switchFile
	}
	if err != nil {
		return err
	}
	return writeOverlay(args[1], sources)
}

// parse returns the mutants that are named, or all if none is.
func parse(list string, names []string) (chosen []mutant, _ error) {
	lines := slices.DeleteFunc(strings.Split(list, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	known := map[string]bool{}
	for entry := range slices.Chunk(lines, 3) {
		head := strings.Fields(entry[0])
		if len(head) < 4 || len(entry) < 3 || !strings.HasPrefix(entry[1], "- ") || !strings.HasPrefix(entry[2], "+ ") {
			return nil, fmt.Errorf("%q must have four fields, and then a line with - and one with +", entry[0])
		}
		if known[head[0]] {
			return nil, fmt.Errorf("there are two mutants %s", head[0])
		}
		if known[head[0]] = true; len(names) == 0 || slices.Contains(names, head[0]) {
			chosen = append(chosen, mutant{head[0], head[1], head[2], strings.Join(head[3:], " "), entry[1][2:], entry[2][2:]})
		}
	}
	for _, name := range names {
		if !known[name] {
			return nil, fmt.Errorf("there is no mutant %s", name)
		}
	}
	return chosen, nil
}

func writeOverlay(dir string, sources map[string]string) error {
	replace := map[string]string{}
	for file, text := range sources {
		replace[file] = filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		if err := os.WriteFile(replace[file], []byte(text), 0o600); err != nil {
			return err
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600)
}
