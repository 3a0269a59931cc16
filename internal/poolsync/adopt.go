package poolsync

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/pool"
)

// A pool may name a workload that someone else made. That keeps its name and its selector for
// good, and its pods as long as kept.go says.

// recheckStranger is how often to look at a workload that is not ours, and so may not be watched.
const recheckStranger = 30 * time.Second

// adoptPath is where an owner that does not list its pools says what they adopt.
var adoptPath = field.NewPath("spec", "adopt")

func (p *Pool) adoptPath() *field.Path {
	if p.NodeLabel != "" {
		return adoptPath.Key(fmt.Sprintf("%.253s", p.Name))
	}
	return p.path().Child("adopt")
}

// checkAdoptions is fatal to the whole set, since a slip in one pool could have another double a workload.
func (s *spec) checkAdoptions() error {
	if err := CheckCount(adoptPath, len(s.Adopt)); err != nil {
		return err
	}
	add := func(path *field.Path, poolName, name string) error {
		switch _, repeated := s.adopters[name]; {
		case !isSubdomain(name):
			return Invalid(field.Invalid(path, fmt.Sprintf("%.253s", name), "must be the name of a workload"))
		case repeated:
			return Invalid(field.Duplicate(path, name))
		}
		put(&s.adopters, name, poolName)
		return nil
	}
	for i := range s.pools {
		if p := &s.pools[i]; p.Adopt != "" {
			if err := add(p.adoptPath(), p.Name, p.Adopt); err != nil {
				return err
			}
		}
	}
	for _, poolName := range slices.Sorted(maps.Keys(s.Adopt)) {
		if err := add(adoptPath.Key(fmt.Sprintf("%.253s", poolName)), poolName, s.Adopt[poolName]); err != nil {
			return err
		}
		if i, wanted := s.index[poolName]; wanted {
			s.pools[i].Adopt = s.Adopt[poolName]
		}
	}
	return nil
}

// adopterOf returns the index of the wanted pool that names m.
func (s *spec) adopterOf(m *member) (int, bool) {
	i, wanted := s.index[s.adopters[m.obj.GetName()]]
	return i, wanted && m.kind == s.Template.Kind
}

// adoptNamed gives each pool that has no workload the one that it names.
func (inv *inventory) adoptNamed(s *spec, now time.Time) {
	for i := 0; len(s.adopters) > 0 && i < len(inv.pools); i++ {
		if p := &inv.pools[i]; p.named != nil && p.current == nil && s.objectionTo(p.named, s.pools[i].Name) == "" {
			p.current, p.named = p.named, nil
			p.current.pool, p.current.adopted = s.pools[i].Name, true
			p.current.read(now)
		}
	}
}

// objectionTo says why a pool cannot adopt m, or returns "".
func (s *spec) objectionTo(m *member, poolName string) string {
	controller, parts := metav1.GetControllerOfNoCopy(m.obj), m.kind.Parts(m.obj)
	switch {
	case m.terminating():
		return "is being deleted"
	case controller != nil && !s.owner.Is(controller):
		return "is controlled by " + controller.Kind + " " + controller.Name
	case m.pool != "" && m.pool != poolName:
		return "is the workload of pool " + m.pool
	case controller != nil && m.inherited:
		return "belongs to the set " + m.obj.GetAnnotations()[setKey]
	case m.obj.GetLabels()[children.OwnerLabel] != "":
		return "is in a list of children, which would prune it: remove its label " + children.OwnerLabel
	case parts.Template == nil || *parts.Selector == nil:
		return "has no pod template or no selector"
	}
	return ""
}

// awaitsAdoption returns what keeps a pool that has no workload from the one that it names. To
// make a new one instead would double the pods of a workload whose name is misspelt.
func (s *spec) awaitsAdoption(t *target) finding {
	var why string
	switch made := parseMemo(t.memo).adopt == t.Adopt; {
	case t.Adopt == "", t.named == nil && (made || t.serving() != nil), made && t.named.terminating():
		return finding{}
	case t.named == nil:
		why = "does not exist: correct the name, or remove it to have a workload made"
	default:
		why = s.objectionTo(t.named, t.Name)
	}
	message := fmt.Sprintf("%s names %s, which %s", t.adoptPath(), describe(s.Template.Kind, t.Adopt), why)
	return stalled(pool.ReasonCannotAdopt, message).recheckedAfter(recheckStranger)
}

// idleAdoption describes the first adoption that can have no effect, or returns "".
func (s *spec) idleAdoption(inv *inventory) string {
	for i := 0; len(s.adopters) > 0 && i < len(s.pools); i++ {
		p, members := &s.pools[i], &inv.pools[i]
		m := members.current
		if p.Adopt != "" && m != nil && m.obj.GetName() != p.Adopt && parseMemo(members.memo).adopt != p.Adopt &&
			!slices.ContainsFunc(members.others, func(m *member) bool { return m.obj.GetName() == p.Adopt }) {
			return fmt.Sprintf("%s has no effect, since the pool has %s: delete that, or remove the field", p.adoptPath(), m)
		}
	}
	return ""
}

// ownSelector is the selector of an adopted workload, and the labels by which its pods match that.
// Its JSON is stored in a [memo].
type ownSelector struct {
	Selector *metav1.LabelSelector `json:"selector"`
	Labels   map[string]string     `json:"labels,omitempty"`
}

func (m *member) ownSelector() *ownSelector {
	parts := m.kind.Parts(m.obj)
	own := &ownSelector{Selector: *parts.Selector}
	for _, key := range own.keys() {
		if value, found := parts.Template.Labels[key]; found {
			put(&own.Labels, key, value)
		}
	}
	return own
}

func (o *ownSelector) keys() []string {
	keys := slices.Collect(maps.Keys(o.Selector.MatchLabels))
	for _, r := range o.Selector.MatchExpressions {
		keys = append(keys, r.Key)
	}
	return keys
}

func (o *ownSelector) String() string {
	text, _ := json.Marshal(o) // it has only strings
	return string(text)
}

// parseOwnSelector returns nil for text that has none.
func parseOwnSelector(text string) *ownSelector {
	if text == "" {
		return nil
	}
	if own := new(ownSelector); json.Unmarshal([]byte(text), own) == nil && own.Selector != nil {
		return own
	}
	return nil
}

// withSelector returns a copy of w that has the selector of m or, if that is nil, of the pool's next workload.
func (s *spec) withSelector(inv *inventory, t *target, m *member, w *wanted) *wanted {
	w = w.withSetID(s.setIDFor(inv, t, w.kind, m))
	var own *ownSelector
	if last := parseMemo(t.memo); m == nil && last.isAbout(w.kind) {
		own = parseOwnSelector(last.selector)
	} else if m != nil && m.adopted {
		own = m.ownSelector()
	}
	if own == nil {
		return w
	}
	for _, key := range own.keys() {
		delete(w.pod.Labels, key)
	}
	for key, value := range own.Labels {
		put(&w.pod.Labels, key, value)
	}
	w.selector, w.rest = own.Selector.DeepCopy(), child.Copy(w.rest)
	setAnnotation(w.rest, adoptedKey, "true")
	return w
}
