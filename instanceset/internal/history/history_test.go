package history_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

var base = &metav1.ObjectMeta{Name: "db", Labels: map[string]string{"set": "db"}, OwnerReferences: []metav1.OwnerReference{{UID: "u", Controller: ptr.To(true)}}}

func blueprint(t *testing.T, image string) *history.Blueprint {
	b := &history.Blueprint{}
	b.Template.Spec.Containers = []corev1.Container{{Name: "db", Image: image}}
	var err error
	b.Hash, err = history.HashOf(b)
	require.NoError(t, err)
	return b
}

// stored returns b as a pass stores it, with the instances 0 and 1.
func stored(t *testing.T, b *history.Blueprint, number int64) history.Revision {
	h := history.New(nil)
	h.AddTargets(slices.Values([]history.Instance{{Target: b}}))
	usage := h.NewUsage()
	usage.Of(b.Hash).Instances = ordinals.Parse("0-1")
	writes, err := usage.Writes(base, 1, 0)
	require.NoError(t, err)
	require.Len(t, writes, 1)
	return history.Revision{Hash: b.Hash, Number: number, Object: writes[0].Object.(*appsv1.ControllerRevision)}
}

func TestLoadChecksTheHash(t *testing.T) {
	a, b := blueprint(t, "a"), blueprint(t, "b")
	forged := stored(t, a, 2)
	forged.Hash = b.Hash
	h := history.New([]history.Revision{stored(t, a, 1), forged})
	assert.Equal(t, a, h.Load(a.Hash))
	assert.Nil(t, h.Load(b.Hash))
	assert.Nil(t, h.Load("lost"))
}

func TestNumbers(t *testing.T) {
	a, b, c := blueprint(t, "a"), blueprint(t, "b"), blueprint(t, "c")
	onA := history.Instance{Current: a.Hash, Target: a, Live: true, Wanted: true}
	moving := func(to *history.Blueprint) history.Instance {
		return history.Instance{Current: a.Hash, Target: to, Live: true, Wanted: true, Outdated: true}
	}
	for name, test := range map[string]struct {
		instances []history.Instance
		want      int64
	}{
		"an edit follows what runs":           {[]history.Instance{moving(c)}, 5},
		"half of an edit was stored before":   {[]history.Instance{moving(b), moving(c)}, 7},
		"a revision that pods run is no edit": {[]history.Instance{onA, {Current: c.Hash, Target: c, Live: true, Wanted: true}}, 4},
	} {
		h := history.New([]history.Revision{stored(t, a, 4), stored(t, b, 7)})
		assert.Equal(t, 1, h.AddTargets(slices.Values(test.instances)), name)
		assert.Equal(t, test.want, h.Number(c.Hash), name)
	}
}

func TestWrites(t *testing.T) {
	a, b := blueprint(t, "a"), blueprint(t, "b")
	for name, c := range map[string]struct {
		onA, onB string // "-" if it is not needed
		limit    int
		want     []string
	}{
		"settled":                      {"0-1", "-", 1, nil},
		"the gain comes first":         {"0", "1", 1, []string{"create b", "patch a"}},
		"an unused revision goes":      {"-", "0-1", 1, []string{"create b", "delete a"}},
		"no more creates than allowed": {"0-1", "", 0, nil},
	} {
		h := history.New([]history.Revision{stored(t, a, 1)})
		h.AddTargets(slices.Values([]history.Instance{{Target: b}}))
		usage := h.NewUsage()
		for hash, list := range map[string]string{a.Hash: c.onA, b.Hash: c.onB} {
			if list != "-" {
				usage.Of(hash).Instances = ordinals.Parse(list)
			}
		}
		writes, err := usage.Writes(base, c.limit, 0)
		require.NoError(t, err)
		var got []string
		for _, w := range writes {
			got = append(got, string(w.Verb)+" "+map[string]string{a.Hash: "a", b.Hash: "b"}[w.Hash])
		}
		assert.Equal(t, c.want, got, name)
	}
}
