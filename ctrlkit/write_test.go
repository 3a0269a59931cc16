package ctrlkit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func foreignCondition(conditionType string) map[string]any {
	return map[string]any{"type": conditionType, "status": "False", "reason": "No", "severity": "Info", "lastTransitionTime": "2020-01-01T00:00:00Z"}
}

func TestAPassIsNotLostToAnotherWriterOfTheStatus(t *testing.T) {
	const failing = "False Down: "
	for name, tc := range map[string]struct {
		theirs      map[string]any
		note, ready string
	}{
		"a field of theirs":     {map[string]any{"billing": "due"}, "ours", failing},
		"a condition of theirs": {map[string]any{"conditions": []any{foreignCondition("Audited")}}, "ours", failing},
		"the same field":        {map[string]any{"note": "theirs"}, "theirs", failing},
		"Ready":                 {map[string]any{"conditions": []any{foreignCondition(conditions.Ready)}}, "ours", ""},
		"the generation":        {map[string]any{"observedGeneration": int64(2)}, "ours", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, newStore("db", 0))
			_, err := r.pass(For(storeKind, func(_ context.Context, p *Pass, s *store) error {
				r.editStatus("db", func(status map[string]any) { maps.Copy(status, tc.theirs) })
				s.Status.Note = "ours"
				p.Mark("Bucket", metav1.ConditionFalse, "Down", "")
				return nil
			}), "db")
			require.NoError(t, err)
			status := statusOf(r.stored("db").Object)
			assert.Equal(t, tc.note, status["note"])
			assert.Equal(t, tc.ready, r.condition("db", conditions.Ready))
			for key, value := range tc.theirs {
				if key == "conditions" {
					assert.Subset(t, status[key], value)
				} else {
					assert.Equal(t, value, status[key])
				}
			}
		})
	}
}

func TestAPlannerThatIsTheWholeStatusSharesItToo(t *testing.T) {
	for key, want := range map[string]string{"billing": "True Ready: ", "selector": ""} {
		t.Run(key, func(t *testing.T) {
			r := newRig(t, newStore("db", 0))
			_, err := r.pass(For(storeKind, func(ctx context.Context, p *Pass, s *owner[instanceset.InstanceSetStatus]) error {
				r.editStatus("db", func(status map[string]any) { status[key] = "theirs" })
				_, err := p.SyncInstanceSet(ctx, &instanceset.InstanceSet{Spec: s.Spec}, &s.Status, instanceset.Options{})
				return err
			}), "db")
			require.NoError(t, err)
			assert.Equal(t, "theirs", statusOf(r.stored("db").Object)[key])
			assert.Equal(t, want, r.condition("db", conditions.Ready))
		})
	}
}

func TestAnotherControllersConditionKeepsAllItsFields(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	r.editStatus("db", func(status map[string]any) { status["conditions"] = []any{foreignCondition("Audited")} })
	r.settle(For(storeKind, syncMembers), "db")
	assert.Contains(t, statusOf(r.stored("db").Object)["conditions"], foreignCondition("Audited"))
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
}

func TestARefusedStatusShowsInReady(t *testing.T) {
	type status struct {
		conditions.Status `json:",inline"`
		Phase             string `json:"phase,omitempty"`
		Bucket            string `json:"bucket,omitempty"`
	}
	for name, tc := range map[string]struct {
		refusal error
		bucket  any
	}{
		"by the schema": {apierrors.NewInvalid(storeKind.GroupKind(), "db", field.ErrorList{field.NotSupported(field.NewPath("status", "phase"), "New", []string{"Old"})}), "b-1"},
		"by a webhook":  {apierrors.NewBadRequest("no such phase"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			r, next := newRig(t, newStore("db", 0)), status{}
			c := For(storeKind, func(_ context.Context, p *Pass, s *owner[status]) error {
				s.Status.Phase, s.Status.Bucket = next.Phase, next.Bucket
				p.Mark("Bucket", metav1.ConditionTrue, "Made", "")
				return nil
			})
			r.settle(c, "db")
			next = status{Phase: "New", Bucket: "b-1"}
			oldCRD := true
			r.refuse("update stores/status", func(request testserver.Request) error {
				if oldCRD && strings.Contains(request.Body, `"phase":"New"`) {
					return tc.refusal
				}
				return nil
			})
			for range 2 {
				_, err := r.pass(c, "db")
				require.Error(t, err)
				assert.NotErrorIs(t, err, reconcile.TerminalError(nil))
				assert.Contains(t, r.condition("db", conditions.Ready), "Unknown Retrying: writing the status")
				assert.Equal(t, tc.bucket, statusOf(r.stored("db").Object)["bucket"])
			}
			oldCRD = false
			r.settle(c, "db")
			assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
		})
	}
}

func TestAnOperatorThatStopsKeepsTheUsersEditsAndReady(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	r.settle(For(storeKind, syncMembers), "db")
	over, err := client.New(r.Config(), client.Options{Scheme: r.scheme, Mapper: r.Mapper})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	buckets := 0
	reconciler := For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		buckets++
		s.Status.Note = fmt.Sprint("bucket ", buckets)
		stop()
		return syncMembers(ctx, p, s)
	}).Reconciler(over)
	for range 2 {
		_, err = reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: key("db")})
		require.ErrorIs(t, err, context.Canceled)
	}
	assert.Equal(t, 1, buckets)
	assert.Equal(t, "bucket 1", statusOf(r.stored("db").Object)["note"])
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
}

func TestTheUsersEditsOutlastAServerThatIsAway(t *testing.T) {
	r := newRig(t, newStore("db", 0))
	var writes, buckets atomic.Int64
	r.refuse("update stores/status", func(testserver.Request) error {
		switch writes.Add(1) {
		case 1, 2:
			return apierrors.NewServiceUnavailable("starting")
		case 3:
			return apierrors.NewForbidden(schema.GroupResource{}, "db", errors.New(`cannot update resource "stores/status" in API group "example.com"`))
		}
		return nil
	})
	r.manage(For(storeKind, func(_ context.Context, p *Pass, s *store) error {
		if s.Status.Note == "" {
			s.Status.Note = fmt.Sprint("bucket ", buckets.Add(1))
		}
		p.Mark("Bucket", metav1.ConditionTrue, "Made", "")
		return nil
	}), manager.Options{})
	r.await("db", "True")
	assert.EqualValues(t, 1, buckets.Load())
}

func TestAPassThatHangsGivesUpItsWorker(t *testing.T) {
	r := newRig(t, newStore("a-hangs", 0), newStore("good", 0))
	c := For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		if s.Name != "good" {
			<-ctx.Done()
			return errors.New("no answer")
		}
		p.Mark("Bucket", metav1.ConditionTrue, "Made", "")
		return nil
	})
	c.Workers, c.Timeout = 1, 200*time.Millisecond
	r.manage(c, manager.Options{})
	r.await("a-hangs", "Unknown Retrying: no answer")
	r.await("good", "True")
}

func TestAPassHasADeadlineByDefault(t *testing.T) {
	r := newRig(t, newStore("db", 0))
	r.manage(For(storeKind, func(ctx context.Context, p *Pass, _ *store) error {
		deadline, _ := ctx.Deadline()
		p.Mark("Bounded", metav1.ConditionTrue, "Bounded", "")
		assert.WithinDuration(t, time.Now().Add(5*time.Minute), deadline, time.Minute)
		return nil
	}), manager.Options{})
	r.await("db", "True")
}

func TestAnOwnerThatIsBeingDeletedNeedsNoSync(t *testing.T) {
	s := newStore("db", 0)
	s.Finalizers = []string{"example.com/backup"}
	r := newRig(t, s)
	require.NoError(t, r.Delete(t.Context(), r.stored("db")))
	r.settle(For(storeKind, func(context.Context, *Pass, *store) error { return nil }), "db")
	assert.Equal(t, "Unknown Terminating: the owner is being deleted", r.condition("db", conditions.Ready))
}
