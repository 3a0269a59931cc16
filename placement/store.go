package placement

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// storedTemplate is the data of a ControllerRevision. The JSON is text, so that the
// server leaves its numbers as they are written.
type storedTemplate struct {
	Template string `json:"template"`
}

// store is a delivery's own objects, as they were seen.
type store struct {
	configMap *corev1.ConfigMap // nil if there is none
	record    record
	// text is the record's JSON, or nil if it is lost.
	text      []byte
	revisions map[string]*appsv1.ControllerRevision
	// replaced are the revisions whose place a copy has taken, by revision.
	replaced  map[string][]*appsv1.ControllerRevision
	templates map[string][]byte // by revision, the present one included
	// standby, unless nil, has the record in the ConfigMap's stead.
	standby *appsv1.ControllerRevision
	// waysBack are by cluster, and nil unless the record is lost or outdated.
	waysBack map[string]salvaged
	// arrivals are what new owners noted while they waited for a restore.
	arrivals []*appsv1.ControllerRevision
	// taken names a ConfigMap that is in the way.
	taken string
	// strangers are the names of ControllerRevisions that a template cannot have.
	strangers sets.Set[string]
}

// sortOut separates the store from the delivered objects.
func (s *scope) sortOut(objects []reconcilekit.Object) (st store, delivered []reconcilekit.Object) {
	st.revisions, st.templates = map[string]*appsv1.ControllerRevision{}, map[string][]byte{s.revision: s.Template.data}
	st.replaced, st.strangers = map[string][]*appsv1.ControllerRevision{}, sets.New[string]()
	if s.unstored != nil {
		st.templates[s.unstored.revision] = s.unstored.template
	}
	recordName := s.nameOf("")
	for _, obj := range objects {
		configMap, _ := obj.(*corev1.ConfigMap)
		rev, _ := obj.(*appsv1.ControllerRevision)
		switch here := obj.GetNamespace() == s.owner.Namespace; {
		case here && configMap != nil && obj.GetName() == recordName:
			if st.configMap = configMap; !s.mayUse(obj) {
				st.taken = "ConfigMap " + recordName
			}
		case here && rev != nil && s.mayUse(obj) && strings.HasPrefix(obj.GetName(), s.nameOf(arrivalPrefix)):
			st.arrivals = append(st.arrivals, rev)
		case here && rev != nil && s.mayUse(obj) && s.addTemplate(&st, rev):
		case here && rev != nil && strings.HasPrefix(obj.GetName(), recordName+"-"):
			st.strangers.Insert(obj.GetName())
		default:
			delivered = append(delivered, obj)
		}
	}
	slices.SortFunc(st.arrivals, func(a, b *appsv1.ControllerRevision) int { return strings.Compare(a.Name, b.Name) })
	if r, holder, ok := st.readRecord(); ok {
		st.record, st.text, st.standby = r, r.text(), holder
		st.record = s.withLateRevisions(st)
		st.addSpares()
		return st, delivered
	}
	st.record, st.waysBack = st.salvage(s.revision)
	return st, delivered
}

// mayUse accepts an orphan of ours too, as --cascade=orphan and a restore leave.
func (s *scope) mayUse(obj reconcilekit.Object) bool {
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil {
		return s.owner.Is(controller) && obj.GetDeletionTimestamp() == nil
	}
	return obj.GetLabels()[DeliveryLabel] == s.id && obj.GetDeletionTimestamp() == nil
}

func (s *scope) addTemplate(st *store, obj *appsv1.ControllerRevision) bool {
	var data storedTemplate
	if json.Unmarshal(obj.Data.Raw, &data) != nil {
		return false
	}
	rev := revision.Hash([]byte(data.Template))
	name, copies := revision.SplitName(obj.Name)
	if name != s.nameOf(rev) {
		return false
	}
	if other := st.revisions[rev]; other != nil && other.Name != obj.Name {
		if _, othersCopies := revision.SplitName(other.Name); othersCopies > copies {
			obj, other = other, obj
		}
		st.replaced[rev] = append(st.replaced[rev], other)
		slices.SortFunc(st.replaced[rev], func(a, b *appsv1.ControllerRevision) int { return strings.Compare(a.Name, b.Name) })
	}
	st.revisions[rev], st.templates[rev] = obj, []byte(data.Template)
	return true
}

// unkept returns the revisions of r, and the present one, that have a template and no ControllerRevision.
func (s *scope) unkept(st store, r record) []string {
	return slices.DeleteFunc(sets.List(r.revisions().Insert(s.revision)), func(rev string) bool { return st.revisions[rev] != nil || st.templates[rev] == nil })
}

// freeName returns the name for a revision's ControllerRevision: that of a copy, if its own is taken.
func (s *scope) freeName(st store, rev string) string {
	obj := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: s.nameOf(rev)}}
	for st.strangers.Has(obj.Name) {
		obj = revision.Copy(obj)
	}
	return obj.Name
}

// lacksTemplate reports whether the record names a revision that was not seen.
func (st *store) lacksTemplate() bool {
	return !sets.KeySet(st.revisions).IsSuperset(st.record.revisions())
}

// agrees reports whether the revisions are as the record would have them. If not, one may be hidden.
func (s *scope) agrees(st store) bool {
	for rev, obj := range st.revisions {
		if !s.isMarked(obj) || obj.Annotations[outcomeKey] != st.record.outcomeOf(rev) {
			return false
		}
	}
	return !st.lacksTemplate()
}

func (st *store) holds(r record) bool { return bytes.Equal(st.text, r.text()) }

func (st *store) takenMessage() string {
	return fmt.Sprintf("%s is someone else's or is being deleted, and the delivery needs its name", st.taken)
}
