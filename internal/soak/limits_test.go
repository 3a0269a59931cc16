//go:build linux && !race

package soak

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// memoryCap is the kernel's limit on the data of the process that runs a trial,
// its input included. The race detector's shadow memory would not fit.
const memoryCap = 512 * mib

var capped = flag.Int("capped", -1, "internal: run this trial of TestLimits under the memory cap")

// TestLimits runs each trial in a process of its own.
func TestLimits(t *testing.T) {
	if *capped >= 0 {
		runCapped(t, *capped)
		return
	}
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	for i, tr := range trials {
		output, err := child(t, i)
		require.NoError(t, err, "%s, %d:\n%s", tr.name, tr.size, output)
		line, _, _ := strings.Cut(output, "\n")
		t.Log(line)
	}
}

func TestTheMemoryCapBites(t *testing.T) {
	output, err := child(t, len(trials))
	require.Error(t, err)
	require.Regexp(t, "out of memory|cannot allocate memory", output)
}

func child(t *testing.T, trial int) (string, error) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^TestLimits$", fmt.Sprint("-capped=", trial))
	cmd.Env = append(os.Environ(), "GOGC=100", "GOMAXPROCS=2") // each thread's stack counts
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func runCapped(t *testing.T, i int) {
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}))
	if i == len(trials) {
		var hoard [][]byte
		for range memoryCap / mib {
			hoard = append(hoard, make([]byte, mib))
		}
		runtime.KeepAlive(hoard)
		return
	}
	tr := trials[i]
	call := tr.prepare(tr.size)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	got := call()
	took := time.Since(began)
	runtime.ReadMemStats(&after)

	allocated, outcome := after.TotalAlloc-before.TotalAlloc, "works"
	tr.judge(t, got, allocated)
	if got.err != nil {
		outcome = "refused"
	}
	fmt.Printf("%-20s %10d  %-7s %8.2f ms %8.2f MiB\n", tr.name, tr.size, outcome, took.Seconds()*1000, float64(allocated)/mib)
}
