package poolsync

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// The ConfigMaps and Secrets that [children.DigestAnnotation] stands for are edited under their names,
// so a pod reads the latest data whichever digest it has. If the spec returns to that digest, nothing
// would restart it. So its pool gets the digest with a number after it, which rolls out as any edit does.

// configPrefix begins the stamp of the ControllerRevision with a [config], and of no other.
const configPrefix = "config=true"

func isConfig(r *appsv1.ControllerRevision) bool {
	return strings.HasPrefix(r.Annotations[stampKey], configPrefix)
}

// config is what a set remembers of a change of its digests. It has their [shortHash].
type config struct {
	// digest is the template's.
	digest string
	// since is when the change began, until it has reached every pool.
	since time.Time
	// pools has, by [configKey], those that have a number or a digest of their own.
	pools map[string]poolConfig
	// last is the highest number given so far.
	last int32
}

type poolConfig struct {
	digest string
	number int32 // 0 for none
}

// parseConfig returns the zero config for nil.
func parseConfig(r *appsv1.ControllerRevision) (c config) {
	if r == nil {
		return c
	}
	for name, value := range entries(r.Annotations[stampKey]) {
		switch name {
		case "digest":
			c.digest = value
		case "since":
			c.since, _ = time.Parse(time.RFC3339Nano, value) // zero is noted anew
		case "last":
			_, c.last = parseCount(value)
		case "pools":
			for entry := range child.Keys(value).All {
				name, rest, _ := strings.Cut(entry, ":")
				digest, text, _ := strings.Cut(rest, ":")
				_, number := parseCount(text)
				put(&c.pools, name, poolConfig{digest, number})
			}
		}
	}
	return c
}

func (c config) String() string {
	var pools []string
	for name, p := range c.pools {
		pools = append(pools, fmt.Sprintf("%s:%s:%d", name, p.digest, p.number))
	}
	return configPrefix + " " + joinEntries("digest", c.digest, "since", formatTime(c.since), "last", formatCount(c.last > 0, c.last), "pools", string(child.KeyList(pools)))
}

// configKey is long enough that no two pools share one, and short enough for 10,000 in an annotation.
func configKey(poolName string) string {
	return strconv.FormatUint(uint64(newDigest.text(poolName))>>13, 36)
}

func (c config) of(poolName string) poolConfig {
	return cmp.Or(c.pools[configKey(poolName)], poolConfig{digest: c.digest})
}

// applyTo adds the number to the digest of pod, if that is the one that it was given for.
func (c poolConfig) applyTo(pod *corev1.PodTemplateSpec) {
	if digest := pod.Annotations[children.DigestAnnotation]; c.number > 0 && shortHash(digest) == c.digest {
		pod.Annotations[children.DigestAnnotation] = fmt.Sprintf("%s-%d", digest, c.number)
	}
}

// numberAfter reports whether a pod's annotations have the digest, and with which number.
func numberAfter(digest string, annotations map[string]string) (has bool, number int32) {
	value := annotations[children.DigestAnnotation]
	if text, numbered := strings.CutPrefix(value, digest+"-"); numbered {
		return parseCount(text)
	}
	return value == digest, 0
}

// maySetDigest reports whether the pool's patch or tweaks mention the annotation.
func (p *Pool) maySetDigest() bool { return p.mentions(path.Base(children.DigestAnnotation)) }

func (p *Pool) mentions(name string) bool {
	return p.Patch != nil && bytes.Contains(p.Patch.Raw, []byte(name)) || slices.ContainsFunc(p.Tweaks, func(t *Tweak) bool {
		return slices.ContainsFunc(t.Operations, func(op patching.Operation) bool {
			return strings.HasSuffix(op.Path, name) || bytes.Contains(op.Value, []byte(name))
		})
	})
}

func (s *spec) templateDigest() string {
	return s.Template.Parts.Template.Annotations[children.DigestAnnotation]
}

// digestFor returns the digest that the spec gives a pool, with no number. An invalid pool has none that is known.
func (s *spec) digestFor(p Pool) (_ string, known bool) {
	if !p.maySetDigest() {
		return s.templateDigest(), true
	}
	p.config = poolConfig{}
	r, err := s.renderPool(&p, noLabel)
	if err != nil {
		return "", false
	}
	return r.kind.Parts(r.obj).Template.Annotations[children.DigestAnnotation], true
}

// mayLeave reports whether p, whose digest is not known, may ask for another than a pod's annotations have. number is the one in those.
func (p *Pool) mayLeave(annotations map[string]string, number int32) bool {
	digest := strings.TrimSuffix(annotations[children.DigestAnnotation], fmt.Sprint("-", number))
	return digest != "" && !p.mentions(digest)
}

// mayReturnTo reports whether a pool's digest has changed again before the last change was over.
func (c config) mayReturnTo(poolName, digest string) bool {
	return !c.since.IsZero() && digest != "" && shortHash(digest) != c.of(poolName).digest
}

// needsAllPods reports whether [spec.withConfig] will look at pods.
func (s *spec) needsAllPods(revisions []appsv1.ControllerRevision) bool {
	return slices.ContainsFunc(revisions, func(r appsv1.ControllerRevision) bool {
		if !isConfig(&r) {
			return false
		}
		stored := parseConfig(&r)
		return !stored.since.IsZero() && slices.ContainsFunc(s.pools, func(p Pool) bool {
			digest, _ := s.digestFor(p)
			return stored.mayReturnTo(p.Name, digest)
		})
	})
}

// leavesADigest reports whether the spec asks for another digest than some workload has.
func (s *spec) leavesADigest(inv *inventory, stored config) bool {
	for i := range s.pools {
		m := inv.pools[i].serving()
		if m == nil {
			continue
		}
		annotations := m.kind.Parts(m.obj).Template.Annotations
		if annotations[children.DigestAnnotation] == "" || m.stamp.inputs == s.pools[i].digest(s.shared) {
			continue
		}
		p := &s.pools[i]
		digest, known := s.digestFor(*p)
		if has, _ := numberAfter(digest, annotations); !has && digest != "" || !known && p.mayLeave(annotations, stored.of(p.Name).number) {
			return true
		}
	}
	return false
}

// withConfig returns s, or a copy that has the next [config] and whose pools have their numbers.
func (s *spec) withConfig(inv *inventory, now time.Time) *spec {
	stored := parseConfig(inv.config)
	c := config{digest: shortHash(s.templateDigest()), since: stored.since, last: stored.last}
	if c.since.IsZero() && s.leavesADigest(inv, stored) {
		c.since = now
	}
	if c.since.IsZero() && inv.config == nil {
		return s
	}
	note := func(poolName string, own poolConfig) {
		if own != (poolConfig{digest: c.digest}) {
			put(&c.pools, configKey(poolName), own)
		}
	}
	next := *s
	next.pools = slices.Clone(s.pools)
	for i := range next.pools {
		p, m := &next.pools[i], inv.pools[i].serving()
		p.config = stored.of(p.Name)
		switch digest, known := s.digestFor(*p); {
		case !known && m != nil && p.mayLeave(m.kind.Parts(m.obj).Template.Annotations, p.config.number):
			p.config.digest = unknownDigest
		case known && shortHash(digest) != p.config.digest:
			if p.config = (poolConfig{digest: shortHash(digest)}); m != nil && stored.mayReturnTo(p.Name, digest) {
				p.config.number = stored.numberFor(digest, m, inv.podsOf(m))
			}
		}
		c.last = max(c.last, p.config.number)
		note(p.Name, p.config)
	}
	for _, m := range inv.unwanted {
		if own := stored.of(m.pool); m.vacant && own.number > 0 {
			note(m.pool, own)
		}
	}
	next.config = c
	return &next
}

// numberFor returns a new number if a pod of m that has the digest may have read other data, and otherwise the one that they have.
func (c config) numberFor(digest string, m *member, pods []*corev1.Pod) (number int32) {
	unused := max(c.last, 1) + 1
	if len(pods) == 0 && m.health.ObservedReplicas > 0 { // they were not read
		return unused
	}
	for _, pod := range pods {
		has, n := numberAfter(digest, pod.Annotations)
		if !has || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		// The data was stored before we learnt of it, and the pod's times are from other clocks.
		if child.LastStart(pod).After(c.since.Add(-child.MaxSkew)) {
			return unused
		}
		number = max(number, n)
	}
	return number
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
	isOver := c.since.IsZero()
	for _, p := range c.pools {
		isOver = isOver && p.number == 0
	}
	switch {
	case isOver && stored == nil:
		return intent{}
	case isOver:
		return s.discardRevision(g, stored, "the configuration has reached every pool")
	}
	return s.writeConfig(&inv.history, c)
}

func (s *spec) writeConfig(h *history, c config) (in intent) {
	const message = "pods may read other data than their configuration's digest says"
	if h.config == nil {
		r := s.newRevision(names.Hashed(s.Name, nameLimit, s.id, configPrefix), "", 1, []byte("{}"))
		setAnnotation(r, stampKey, c.String())
		in = h.createRevision(r, message)
	} else {
		in = s.keepRevision(h.config, h.config.Revision, c.String(), message)
	}
	in.leads, in.follows, in.Disruptive = true, false, true
	return in
}
