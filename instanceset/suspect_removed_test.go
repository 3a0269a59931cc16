package instanceset_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// follow makes a pass now, and whenever one asks for the next.
func (s *story) follow(d time.Duration) {
	for end := s.Clock().Now().Add(d); s.Clock().Now().Before(end); {
		writes, left := len(s.Writes()), end.Sub(s.Clock().Now())
		result := s.pass()
		if s.advance(0); len(result.Steps) == 0 && len(s.Writes()) <= writes+1 {
			s.advance(min(left, max(result.RequeueAfter, time.Duration(one(result.RequeueAfter == 0))*left)))
		}
	}
}

func TestAnEditThatFailedIsRememberedWithoutItsPod(t *testing.T) {
	onNewImage := func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:2" }
	for failure, edit := range map[string]func(*story){
		"never ready":  func(s *story) { s.NeverReady(onNewImage); s.edit(image("db:2")) },
		"ends at once": func(s *story) { s.FailAtOnce(onNewImage); s.edit(image("db:2")) },
		"no node": func(s *story) {
			s.NeverSchedule(onNewImage)
			s.edit(image("db:2"), func(s *spec) { s.Template.Spec.NodeSelector = map[string]string{"disk": "sdd"} })
		},
	} {
		for name, c := range map[string]struct {
			way             string
			before, with, n int32
			deleted         string
		}{
			"deleted with a scale-in":        {"with roles", 3, 3, 2, "db-2"},
			"from a set that could spare":    {"with roles", 5, 5, 4, "db-4"},
			"a learner":                      {"with a Membership", 2, 3, 2, ""},
			"a learner whose pod is deleted": {"with a Membership", 3, 4, 3, "db-3"},
		} {
			t.Run(failure+", "+name, func(t *testing.T) {
				s := waysToGrow[c.way](t, replicas(c.before))
				s.edit(replicas(c.with))
				edit(s)
				s.follow(5 * time.Minute)
				require.Equal(t, 1, strings.Count(s.images(), "db:2"))
				if s.edit(replicas(c.n)); c.deleted != "" {
					s.drain(c.deleted)
				}
				s.settle()
				require.Len(t, s.pods(), int(c.n))
				require.NotContains(t, s.images(), "db:2")
				s.requireCondition("Stalled", "True", "failed on an instance that was removed")
				s.settle(image("db:3"))
				s.requireCondition("Ready", "True", "")
			})
		}
	}
}

func TestWhatDoesNotCountAgainstAnEdit(t *testing.T) {
	for name, meanwhile := range map[string]func(*story){
		"a slow start that is scaled in": func(s *story) {
			s.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-3" && pod.Spec.Containers[0].Image == "db:2" })
			s.edit(image("db:2"), func(s *spec) { s.MinReadySeconds = 60 })
			s.follow(5 * time.Minute)
			s.edit(replicas(3))
			s.follow(time.Minute)
			s.NeverReady(nil)
			s.advance(0)
		},
		"a new instance that no node has room for": func(s *story) {
			s.NeverSchedule(called("db-4"))
			s.edit(image("db:2"), replicas(5))
			s.follow(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, replicas(4))
			meanwhile(s)
			s.settle(replicas(3))
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
		})
	}
}
