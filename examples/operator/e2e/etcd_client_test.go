//go:build e2e

package e2e

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// A pause is never shorter than the interval, so writes come faster while one is measured.
	writeInterval, measuringInterval = 750 * time.Millisecond, 250 * time.Millisecond
	// mostUnderWay keeps a slow etcd from being buried.
	mostUnderWay   = 8
	requestTimeout = 5 * time.Second

	registerKey, receiptPrefix = "register", "receipt/"
)

// An access reads the register, and leaves a new value in it unless writes is empty.
type access struct {
	writes, saw string
	from, to    time.Duration
	answered    bool
}

type accesses []access

// traffic is a client of etcd. It does not wait for one answer before it sends the next
// request, so a pause in the answers is etcd's, and not the length of a timeout.
type traffic struct {
	client *clientv3.Client
	began  time.Time
	stop   func() // waits for the requests under way

	measuring atomic.Bool

	mu      sync.Mutex
	history accesses
}

func startTraffic(t *testing.T, client *clientv3.Client) *traffic {
	tr := &traffic{client: client, began: time.Now()}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	underWay := make(chan struct{}, mostUnderWay)
	send := func(value string) {
		underWay <- struct{}{}
		running.Go(func() { tr.send(value); <-underWay })
	}
	running.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			send(strconv.Itoa(n))
			if time.Sleep(measuringInterval); !tr.measuring.Load() {
				time.Sleep(writeInterval - measuringInterval)
			}
			if n%3 == 0 {
				send("")
			}
		}
	})
	tr.stop = func() { cancel(); running.Wait() }
	t.Cleanup(tr.stop)
	return tr
}

func (tr *traffic) now() time.Duration { return time.Since(tr.began) }

// send gives each write a key of its own too, as a receipt that no later write replaces.
func (tr *traffic) send(value string) (answered bool) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	ops := []clientv3.Op{clientv3.OpGet(registerKey)}
	if value != "" {
		ops = append(ops, clientv3.OpPut(registerKey, value), clientv3.OpPut(receiptPrefix+value, ""))
	}
	a := access{writes: value, from: tr.now()}
	answer, err := tr.client.Txn(ctx).Then(ops...).Commit()
	if a.to, a.answered = tr.now(), err == nil; a.answered {
		for _, kv := range answer.Responses[0].GetResponseRange().Kvs {
			a.saw = string(kv.Value)
		}
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.history = append(tr.history, a)
	return a.answered
}

func (tr *traffic) soFar() accesses {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.history)
}

func (all accesses) acknowledged() accesses {
	return slices.DeleteFunc(slices.Clone(all), func(a access) bool { return !a.answered || a.writes == "" })
}

// longestPause is the longest time between from and to in which no write was acknowledged.
func (all accesses) longestPause(from, to time.Duration) (longest time.Duration) {
	times := []time.Duration{from, to}
	for _, a := range all.acknowledged() {
		times = append(times, min(max(a.to, from), to))
	}
	slices.Sort(times)
	for i := range times[1:] {
		longest = max(longest, times[i+1]-times[i])
	}
	return longest
}

// lost returns the acknowledged writes that have no receipt.
func (all accesses) lost(receipts sets.Set[string]) (values []string) {
	for _, a := range all.acknowledged() {
		if !receipts.Has(a.writes) {
			values = append(values, a.writes)
		}
	}
	return values
}

// linearizable lets a write without an answer take effect at any later time if it has
// left a receipt, and otherwise never.
func (all accesses) linearizable(receipts sets.Set[string]) porcupine.CheckResult {
	var history []porcupine.Operation
	for _, a := range all {
		switch {
		case a.answered:
			history = append(history, porcupine.Operation{Input: a, Call: int64(a.from), Return: int64(a.to)})
		case receipts.Has(a.writes):
			history = append(history, porcupine.Operation{Input: a, Call: int64(a.from), Return: math.MaxInt64})
		}
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return "" },
		Step: func(state, input, _ any) (bool, any) {
			a := input.(access)
			if a.writes == "" {
				return a.saw == state, state
			}
			return !a.answered || a.saw == state, a.writes
		},
	}, history, patience)
}

func TestJudgesOfAccesses(t *testing.T) {
	t.Parallel()
	first := access{writes: "a", from: 1, to: 2, answered: true}
	for name, c := range map[string]struct {
		then     accesses
		receipts []string
		want     porcupine.CheckResult
		lost     []string
		pause    time.Duration
	}{
		"in order":                {accesses{{"b", "a", 3, 7, true}, {"", "b", 8, 9, true}}, []string{"a", "b"}, porcupine.Ok, nil, 5},
		"a stale read":            {accesses{{"b", "a", 3, 4, true}, {"", "a", 5, 6, true}}, []string{"a", "b"}, porcupine.Illegal, nil, 6},
		"a lost write":            {accesses{{"b", "", 3, 4, true}}, []string{"b"}, porcupine.Illegal, []string{"a"}, 6},
		"a late write":            {accesses{{"b", "", 3, 4, false}, {"", "a", 5, 6, true}, {"", "b", 7, 8, true}}, []string{"a", "b"}, porcupine.Ok, nil, 8},
		"a write that failed":     {accesses{{"b", "", 3, 4, false}, {"", "a", 5, 6, true}}, []string{"a"}, porcupine.Ok, nil, 8},
		"a write seen, then gone": {accesses{{"b", "", 3, 4, false}, {"", "b", 5, 6, true}}, []string{"a"}, porcupine.Illegal, nil, 8},
	} {
		t.Run(name, func(t *testing.T) {
			all, receipts := append(accesses{first}, c.then...), sets.New(c.receipts...)
			require.Equal(t, c.want, all.linearizable(receipts))
			assert.Equal(t, c.lost, all.lost(receipts))
			assert.Equal(t, c.pause, all.longestPause(0, 10))
		})
	}
}
