package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const sample = `package p

const c = 7

var v = 1 + 2

func f(a int) error { return g(a + 3) }

func h() { f(4) }
`

func TestPlant(t *testing.T) {
	for name, c := range map[string]struct{ old, want, fault string }{
		"a value":            {old: "2", want: `var v = plantedValue("m", 1 + 0, 1 + 2)`},
		"a function":         {old: "3", want: `{if plantedBug == "m" { return func() (error) { return g(a + 0) }() }; return g(a + 3) }`},
		"one with no result": {old: "4", want: `{if plantedBug == "m" { func() { f(0) }(); return }; f(4) }`},
		"a constant":         {old: "7", fault: "must lie in"},
		"text that is gone":  {old: "9", fault: "exactly once"},
		"text that repeats":  {old: "func", fault: "exactly once"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := plant(sample, []mutant{{name: "m", old: c.old, new: "0"}})
			if c.fault != "" {
				require.ErrorContains(t, err, c.fault)
				return
			}
			require.NoError(t, err)
			require.Contains(t, got, c.want)
		})
	}
}

func TestParse(t *testing.T) {
	const list = "# a comment\n\na a.go s/1 . ./x\n- old\n+ new\n"
	got, err := parse(list, nil)
	require.NoError(t, err)
	require.Equal(t, []mutant{{"a", "a.go", "s/1", ". ./x", "old", "new"}}, got)

	_, err = parse(list, []string{"b"})
	require.ErrorContains(t, err, "no mutant b")
	_, err = parse(list+list, nil)
	require.ErrorContains(t, err, "two mutants a")
	_, err = parse(list+"b b.go s .\n- old\n", nil)
	require.ErrorContains(t, err, "one with +")
}
