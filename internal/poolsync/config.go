package poolsync

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
)

// The ConfigMaps and Secrets that [children.DigestAnnotation] stands for are edited under their names,
// so a pod reads the latest data whichever digest it has. If the spec returns to that digest, nothing
// would restart it. So its pool gets the digest with a number after it, which rolls out as any edit does.

// configPrefix begins the stamp of the ControllerRevision with a [config], and of no other.
const configPrefix = "config=true"

func isConfig(r *appsv1.ControllerRevision) bool {
	return strings.HasPrefix(r.Annotations[stampKey], configPrefix)
}

// config is what a set remembers of a change of its digest.
type config struct {
	// digest is the spec's.
	digest string
	// since is when the change began, until it has reached every pool.
	since time.Time
	// numbers has those that follow the digest, by [poolHash]. last is the highest given so far.
	numbers map[string]int
	last    int
}

// parseConfig returns the zero config for nil.
func parseConfig(r *appsv1.ControllerRevision) (c config) {
	if r == nil {
		return c
	}
	c.digest = r.Annotations[children.DigestAnnotation]
	for name, value := range entries(r.Annotations[stampKey]) {
		switch name {
		case "since":
			c.since, _ = time.Parse(time.RFC3339Nano, value) // zero is noted anew
		case "last":
			c.last, _ = strconv.Atoi(value) // zero begins again
		case "pools":
			for entry := range child.Keys(value).All {
				hash, text, _ := strings.Cut(entry, ":")
				if set, n := parseCount(text); set {
					put(&c.numbers, hash, int(n))
				}
			}
		}
	}
	return c
}

func (c config) String() string {
	var pools []string
	for hash, n := range c.numbers {
		pools = append(pools, fmt.Sprintf("%s:%d", hash, n))
	}
	return configPrefix + " " + joinEntries("since", formatTime(c.since), "last", strconv.Itoa(c.last), "pools", string(child.KeyList(pools)))
}

// numberIn returns the number that follows the digest in a pod's annotations, or 0 if they have another digest.
func (c config) numberIn(annotations map[string]string) int {
	rest, found := strings.CutPrefix(annotations[children.DigestAnnotation], c.digest)
	if found && rest == "" {
		return 1
	}
	if text, numbered := strings.CutPrefix(rest, "-"); found && numbered {
		_, n := parseCount(text)
		return int(n)
	}
	return 0
}

// numberedDigest is what a pool's pods have in place of a digest. The zero value changes none.
type numberedDigest struct{ plain, numbered string }

func (c config) digestOf(poolName string) numberedDigest {
	if n := c.numbers[poolHash(poolName)]; n > 1 {
		return numberedDigest{c.digest, c.digest + "-" + strconv.Itoa(n)}
	}
	return numberedDigest{}
}

func (s *spec) configDigest() string {
	return s.Template.Parts.Template.Annotations[children.DigestAnnotation]
}

// mayReturn reports whether the spec's digest has changed again before the last change was over.
func (s *spec) mayReturn(stored config) bool {
	return !stored.since.IsZero() && s.configDigest() != "" && s.configDigest() != stored.digest
}

// withConfig returns s, or a copy that has the next [config] and whose pools have their numbers.
func (s *spec) withConfig(inv *inventory, now time.Time) *spec {
	if s.configDigest() == "" && inv.config == nil {
		return s
	}
	next, stored := *s, parseConfig(inv.config)
	next.pools, next.config = slices.Clone(s.pools), stored
	c := &next.config
	if stored.digest != s.configDigest() {
		c.digest, c.numbers = s.configDigest(), nil
	}
	for i := range next.pools {
		p, m := &next.pools[i], inv.pools[i].serving()
		if m != nil && s.mayReturn(stored) {
			if n := c.numberFor(m, inv.podsOf(m), max(stored.last, 1)+1); n > 1 {
				put(&c.numbers, poolHash(p.Name), n)
				c.last = max(c.last, n)
			}
		}
		p.config = c.digestOf(p.Name)
		if m != nil && c.since.IsZero() && c.isLeftBy(m) && m.stamp.inputs != p.digest(s.shared) {
			c.since = now
		}
	}
	return &next
}

// isLeftBy reports whether m has another digest than the spec.
func (c config) isLeftBy(m *member) bool {
	annotations := m.kind.Parts(m.obj).Template.Annotations
	return c.digest != "" && annotations[children.DigestAnnotation] != "" && c.numberIn(annotations) == 0
}

// numberFor returns unused if a pod of m that has the digest may have read other data, and otherwise the number that they have.
func (c config) numberFor(m *member, pods []*corev1.Pod, unused int) (number int) {
	if len(pods) == 0 && m.health.ObservedReplicas > 0 { // they were not read
		return unused
	}
	for _, pod := range pods {
		n := c.numberIn(pod.Annotations)
		if n == 0 || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		// The data was stored before we learnt of it, and the pod's times are from other clocks.
		if lastStart(pod).After(c.since.Add(-maxSkew)) {
			return unused
		}
		number = max(number, n)
	}
	return number
}

// lastStart is when the pod was made or, if that is later, when a container of it last started.
func lastStart(pod *corev1.Pod) time.Time {
	last := pod.CreationTimestamp.Time
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if running := c.State.Running; running != nil && running.StartedAt.After(last) {
			last = running.StartedAt.Time
		}
	}
	return last
}

// storeConfig keeps the ControllerRevision true to [spec.config]. partial is as in a [staging].
func (s *spec) storeConfig(inv *inventory, g gate, targets []target, partial bool) intent {
	c, stored := s.config, inv.config
	isBehind := func(t target) bool {
		return t.needsWrite() || len(t.others) > 0 || !t.current.health.RolledOut
	}
	if !c.since.IsZero() && !partial && len(targets) > 0 && !slices.ContainsFunc(targets, isBehind) {
		c.since = time.Time{}
	}
	const message = "pods may read other data than their configuration's digest says"
	annotations := map[string]string{stampKey: c.String(), children.DigestAnnotation: c.digest}
	var in intent
	switch isOver := c.since.IsZero() && len(c.numbers) == 0; {
	case isOver && stored == nil:
		return in
	case isOver:
		return s.discardRevision(g, stored, "the configuration has reached every pool")
	case stored == nil:
		r := s.newRevision(names.Hashed(s.Name, nameLimit, s.id, configPrefix), "", 1, []byte("{}"))
		r.Annotations = annotations
		in = inv.createRevision(r, message)
	default:
		in = s.annotateRevision(stored, stored.Revision, annotations, message)
	}
	in.leads, in.follows, in.Disruptive = true, false, true
	return in
}
