package children

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

const (
	maxChildren = 10_000
	// maxFields keeps the stamp within the 256 KiB that an object has for annotations.
	maxFields = 20_000
)

// wanted is a child that has been checked.
type wanted struct {
	Child
	id    id
	kind  kinds.Kind
	index int
	// content is what it sets, which leaves out its kind and name.
	content map[string]any
	claimed map[string]any // what a stamp says of it, if content leaves out a right of that
	fields  merge.Set
	empty   merge.Set // the fields that content lacks, and that nobody may fill

	retain     bool
	referenced bool    // it has an owner reference
	autoscaler *wanted // the one in the list that sets its replicas

	bindsUnlisted bool // it is a binding whose role is not in the list

	after   []*wanted
	sources []source
	parts   digestParts // of the digest that content has
	wave    int

	restarts []*wanted // the workloads that restart on it
	gates    []*wanted // what its change waits for, because all that use it do
	// migrations are the Jobs that read it before those workloads, and gatesApart its gates if they read a preview.
	migrations, gatesApart []*wanted
	previewOverQuota       bool // so it is written before the migrations
	previewed              []id // the sources whose previews it reads, if it is a Job that is missing
	turn                   int  // as wave, but counting the gates

	count       int64          // the replicas that it takes over, if it is missing and they are known
	raisedTo    int64          // the same, if it is stored with fewer
	keeps       string         // which stored reference it keeps, and until when
	kept        []string       // for the stamp
	moves       bool           // it has references, and is not what was last written
	follows     []*member      // the Jobs that have left the list, if it is a Job that is missing
	crowdedOut  bool           // a quota has no room for it beside those
	scalesTo    int64          // the replicas that it gets while the rest of its change waits
	undoesTo    map[string]any // the pod template that it gets meanwhile
	scalesBack  bool           // it is a PVC whose request is to be lowered
	stoppedFor  string         // for the stamp of a Job that is created
	spent       []string       // the digests that it must not return to
	elder       bool           // it has left the list, and is made again
	unproven    bool           // it is a binding that has left the list, and whose copy grants what is not wanted
	firstOfKind bool           // in the list
	refusal     error          // of a dry run of its replacement

	holds    *wanted // the PVC or Secret whose data its stored pods may be the last to have
	unserved *wanted // the workload that it waits for, as its owner was restored while a reference was kept
	restored bool    // it is a source whose change may have been waiting when its owner's backup was made

	changeRefusal   *state  // after a dry run of its change has failed
	waitsForRefused *wanted // the workload, Service or route with such a refusal that its own change waits for
	waitsForPaused  *wanted // the Deployment that restarts on it, and is paused

	key    string             // of its note, if there is room for one
	note   note               // as it is stored
	last   *applied           // nil if it is not known
	seal   string             // of last, if others are to keep a copy
	copies map[string]applied // for the stamp
	spare  notes              // for the stamp
}

func (w *wanted) path() *field.Path { return field.NewPath("want").Index(w.index) }
func (w *wanted) schema() merge.Schema {
	return merge.Schema{Type: w.kind.Type, BuiltIn: w.kind.BuiltIn}
}

// render checks the list, and returns it in an order in which it can be written.
func (s *scope) render(want []Child) ([]*wanted, error) {
	if len(want) > maxChildren {
		return nil, invalid(field.TooMany(field.NewPath("want"), len(want), maxChildren))
	}
	var faults field.ErrorList
	list, byID := make([]*wanted, len(want)), make(map[id]*wanted, len(want))
	for i, c := range want {
		w := &wanted{Child: c, index: i}
		switch fault := s.describe(w); {
		case fault != nil:
			faults = append(faults, fault)
		case byID[w.id] != nil:
			faults = append(faults, field.Duplicate(w.path().Child("object"), w.id.String()))
		default:
			list[i], byID[w.id] = w, w
		}
	}
	if faults == nil {
		faults = s.link(list, byID)
	}
	if faults == nil {
		faults = checkRoom(list)
	}
	if faults != nil {
		return nil, invalid(faults...)
	}
	list, err := inWaves(list)
	return withGates(list), err
}

// describe fills in what follows from one child alone.
func (s *scope) describe(w *wanted) (fault *field.Error) {
	at := w.path().Child("object")
	if w.kind, w.id, fault = s.identify(w.Object, at); fault != nil {
		return fault
	}
	w.retain = w.Retention == Retain || w.Retention == "" && (holdsData(w.id.kind) || w.isGenerated())
	w.referenced = !w.retain && s.canReference(w.id.key.Namespace)
	controller := metav1.GetControllerOfNoCopy(w.Object)
	switch namespace := w.id.key.Namespace; {
	case len(path.IsValidPathSegmentName(w.id.key.Name)) > 0:
		return field.Invalid(at.Child("metadata", "name"), w.id.key.Name, `may not be "." or "..", or contain "/" or "%"`)
	case namespace != "" && namespace != s.owner.Namespace && len(validation.IsDNS1123Label(namespace)) > 0:
		return field.Invalid(at.Child("metadata", "namespace"), namespace, "must be a DNS label")
	case w.id == s.ownerID:
		return field.Invalid(at, w.id.String(), "is the owner itself")
	case controller != nil && !s.owner.Is(controller):
		return field.Invalid(at.Child("metadata", "ownerReferences"), controller.Kind+" "+controller.Name, "only the owner can be its controller")
	case w.Retention != "" && w.Retention != Retain && w.Retention != Delete:
		return field.NotSupported(w.path().Child("retention"), w.Retention, []Retention{Retain, Delete})
	case w.Recreate && (w.retain || w.CreateOnce):
		return field.Forbidden(w.path().Child("recreate"), "would delete an object that is retained or created once")
	}
	var err error
	if w.content, err = s.contentOf(w); err != nil {
		return field.Invalid(at, field.OmitValueType{}, err.Error())
	}
	if w.fields = w.schema().Fields(w.content); len(w.fields) > maxFields {
		return field.Invalid(at, field.OmitValueType{}, fmt.Sprintf("sets %d fields, and may set at most %d", len(w.fields), maxFields))
	}
	w.empty = w.schema().Empty(w.Object, w.content)
	return nil
}

func holdsData(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{kinds.PVC, kinds.PV, kinds.Namespace, kinds.CRD}, kind)
}

// isGenerated reports whether w is a Secret that could not be made again, and that retained
// data may need. A child that is passed back as it was read, to leave it alone, stays what it was.
func (w *wanted) isGenerated() bool {
	if !w.CreateOnce || w.id.kind != kinds.Secret {
		return false
	}
	last := stampOf(w.Object.GetAnnotations())
	return last.Retain || last.Self != hashOf(w.id.text())
}
