package instanceset_test

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

var release = flag.String("store", "", "add a file of this name to testdata/stored, for a release that stores something new")

// The clusters are made on every run, so that the flag still works when it is needed.
func TestStoringThisRelease(t *testing.T) {
	sts := newStatefulSet(leftToDefaults)
	adopted := underStatefulSet(t, sts, mesh)
	adopted.orphan(sts)
	adopted.settle()

	rolledBack := running(t, parallel, storage("1Gi"), rollingBack, deadline(120))
	rolledBack.settle(image("db:2"))
	rolledBack.edit(image("db:bad"))
	rolledBack.run(10 * time.Minute)
	rolledBack.settle()
	rolledBack.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")

	inService := gated(t, parallel, roles(serial))
	inService.settle(image("db:2"))

	resized := resizable(t, parallel)
	resized.settle(sized("2", "1Gi"))

	shrunk := runningRaft(t, parallel, replicas(5))
	shrunk.settle(replicas(3))
	require.Len(t, shrunk.members, 3)

	backup := running(t, storage("1Gi"))
	awaiting := restoring(t, backup)
	byVelero(awaiting, backup)
	awaiting.restore(backup.claim("data-db-1"))
	awaiting.settle()
	require.Contains(t, awaiting.observed().Revisions[0].Annotations, "reconcilekit.io/restoring")
	require.Contains(t, awaiting.observed().Revisions[0].Name, "-interim-")

	copied := running(t, storage("1Gi"), canary("1"))
	copied.settle(image("db:2"))
	copied.restoreWithSpaces()
	copied.settle()
	require.Contains(t, copied.observed().Revisions[0].Name, "-copy-")

	// A pod does not show that its template spelt out a default.
	standIn := running(t, storage("1Gi"), canary("1"), func(s *spec) { s.Template.Spec.DNSPolicy = corev1.DNSClusterFirst })
	standIn.settle(image("db:2"), func(s *spec) { s.Template.Spec.DNSPolicy = "" })
	standIn.loseSpares()
	standIn.loseRevisions()
	standIn.settle()
	standIn.drain("db-0")
	standIn.settle()
	require.Contains(t, standIn.pod("db-0").Annotations, "reconcilekit.io/lost-revision-hash")

	heldBack := running(t, storage("1Gi"), replicas(9), canary("1"))
	heldBack.settle(image("db:2"))
	require.Subset(t, heldBack.claim("data-db-0").Annotations, map[string]string{"reconcilekit.io/spare-others": "7", "reconcilekit.io/spare-moved": "8"})

	remade := running(t, storage("1Gi"))
	remade.remake(true, image("db:bad"))
	remade.settle()
	require.Equal(t, "inherited", remade.observed().Revisions[0].Annotations["reconcilekit.io/unproven"])

	stateless := running(t, canary("1"))
	stateless.settle(image("db:2"))
	require.Equal(t, []string{"0-1"}, slices.Collect(maps.Values(stateless.last.Status.KeptRevisions)))

	cutOff := needingAQuorum(t)
	cutOff.loseZone("db-0", "db-1")
	cutOff.edit(image("db:bad"))
	cutOff.live(5 * time.Minute)
	require.True(t, slices.ContainsFunc(cutOff.observed().Revisions, func(r appsv1.ControllerRevision) bool {
		return r.Annotations["reconcilekit.io/absence"] == "0/ongoing"
	}))

	clusters := []storedSet{
		stateless.stored("kept back without PVCs"), cutOff.stored("edited while nodes are lost"),
		adopted.stored("adopted from a StatefulSet"), rolledBack.stored("rolled back"), inService.stored("with a readiness gate"),
		resized.stored("resized in place"), shrunk.stored("two members have left"),
		awaiting.stored("waiting for a restore"), copied.stored("with copies of revisions"), standIn.stored("with a stand-in for a revision"),
		heldBack.stored("with spares"), remade.stored("starting on an earlier owner's data"),
	}
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+".jsonl", clusters)
	}
	for _, c := range clusters {
		t.Run(c.Name, c.requireSettled)
	}
}

// stored expects each pod to come back with the image that it has.
func (s *story) stored(name string) storedSet {
	c := storedSet{Name: name, ServiceName: s.opts.ServiceName, Set: *s.set(), Seen: s.observed(), Rebuilt: map[string]string{}}
	if s.service != nil {
		c.Membership = s.service.membership()
	}
	for _, pod := range c.Seen.Pods {
		c.Rebuilt[pod.Name] = pod.Spec.Containers[0].Image
	}
	return c
}
