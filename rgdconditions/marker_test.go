package rgdconditions_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// A markerCase is recorded from kro, or says where we depart from it.
type markerCase struct {
	Name  string
	Input struct {
		Generation int64
		Conditions []metav1.Condition
		Steps      []markerStep
	}
	Want struct {
		UnchangedSinceSave *bool
		Conditions         []struct {
			metav1.Condition
			ReasonOneOf, MessageHas []string
			Moved                   *bool
		}
	}
}

// A markerStep calls a method, sets the generation, or saves and starts a new pass.
type markerStep struct {
	Call, Reason, Text   string
	Repeat               int
	Revision, Generation int64
	Save                 bool
}

func (s markerStep) call(m *rgdconditions.ConditionsMarker) {
	method := reflect.ValueOf(m).MethodByName(s.Call).Interface()
	text := strings.Repeat(s.Text, max(s.Repeat, 1))
	switch method := method.(type) {
	case func():
		method()
	case func(int64):
		method(s.Revision)
	case func(string):
		method(text)
	case func(string, string):
		method(s.Reason, text)
	}
}

func (c markerCase) play() (final, saved []metav1.Condition) {
	o := &rgdconditions.ResourceGraphDefinition{}
	o.Generation, o.Status.Conditions = c.Input.Generation, c.Input.Conditions
	clock := clocktesting.NewFakeClock(time.Date(2024, 1, 1, 1, 0, 0, 0, time.UTC))
	m := rgdconditions.NewConditionsMarkerFor(o, rgdconditions.WithClock(clock))
	for _, step := range c.Input.Steps {
		switch {
		case step.Save:
			saved = slices.Clone(o.Status.Conditions)
			clock.Step(time.Hour)
			m = rgdconditions.NewConditionsMarkerFor(o, rgdconditions.WithClock(clock))
		case step.Generation != 0:
			o.Generation = step.Generation
		default:
			step.call(m)
		}
	}
	return o.Status.Conditions, saved
}

func TestRecordedCases(t *testing.T) {
	for _, c := range casefile.Read[markerCase](t, "testdata/rgdconditions.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			final, saved := c.play()
			assert.Empty(t, validation.ValidateConditions(final, nil))
			assert.Len(t, final, len(c.Want.Conditions))
			if want := c.Want.UnchangedSinceSave; want != nil {
				assert.Equal(t, *want, slices.Equal(final, saved), "unchanged since the last save")
			}
			for _, want := range c.Want.Conditions {
				got := meta.FindStatusCondition(final, want.Type)
				require.NotNil(t, got, want.Type)
				assert.Equal(t, want.Status, got.Status, want.Type)
				assert.Equal(t, want.ObservedGeneration, got.ObservedGeneration, want.Type)
				if want.Reason != "" || want.ReasonOneOf != nil {
					assert.Contains(t, append(want.ReasonOneOf, want.Reason), got.Reason, want.Type)
				}
				for _, part := range want.MessageHas {
					assert.Contains(t, got.Message, part, want.Type)
				}
				if first := meta.FindStatusCondition(c.Input.Conditions, want.Type); first != nil && want.Moved != nil {
					assert.Equal(t, *want.Moved, !first.LastTransitionTime.Equal(&got.LastTransitionTime), "%s moved", want.Type)
				}
			}
		})
	}
}

func succeed(o rgdconditions.Object) {
	m := rgdconditions.NewConditionsMarkerFor(o)
	m.ResourceGraphValid()
	m.GraphRevisionsResolved(12)
	m.KindReady("WebApp")
	m.ControllerRunning()
}

func fail(o rgdconditions.Object) {
	m := rgdconditions.NewConditionsMarkerFor(o)
	m.ResourceGraphInvalid("references form a cycle")
	m.GraphRevisionsUnresolved("the API server is down")
	m.KindUnready("the kind is taken")
	m.FailedLabelerSetup("a key is repeated")
}

func TestSomeoneElsesStalledDoesNotAffectReady(t *testing.T) {
	o := &rgdconditions.ResourceGraphDefinition{}
	o.Status.Conditions = []metav1.Condition{{Type: "Stalled", Status: metav1.ConditionTrue}}
	succeed(o)
	assert.True(t, meta.IsStatusConditionTrue(o.Status.Conditions, rgdconditions.Ready))
}

func TestASettledMarkerPassBarelyAllocates(t *testing.T) {
	o := &rgdconditions.ResourceGraphDefinition{}
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { succeed(o) }), 3.0)
}

// The yardstick is apimachinery's helper, setting the same five conditions to what they are.
func BenchmarkMarkerPass(b *testing.B) {
	for _, c := range []struct {
		name   string
		passes []func(rgdconditions.Object)
	}{{"settled", []func(rgdconditions.Object){succeed}}, {"flipping", []func(rgdconditions.Object){fail, succeed}}} {
		o := &rgdconditions.ResourceGraphDefinition{}
		b.Run(c.name+"/ours", func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				c.passes[i%len(c.passes)](o)
			}
		})
		b.Run(c.name+"/yardstick", func(b *testing.B) {
			b.ReportAllocs()
			succeed(o)
			wanted := slices.Clone(o.Status.Conditions)
			for b.Loop() {
				for _, condition := range wanted {
					meta.SetStatusCondition(&o.Status.Conditions, condition)
				}
			}
		})
	}
}

func TestANilObjectIsNotMarked(t *testing.T) {
	assert.NotPanics(t, func() { succeed(nil) })
	assert.NotPanics(t, func() { fail((*rgdconditions.ResourceGraphDefinition)(nil)) })
}
