package bridge

import (
	"fmt"
	"hash/crc32"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// The API server drops an events.k8s.io Event that passes one of these lengths.
const (
	maxReasonBytes = 128
	maxNoteBytes   = 1024
)

// frameworkRecorder is the shape of client-go's events.EventRecorder.
type frameworkRecorder interface {
	Eventf(regarding, related runtime.Object, eventtype, reason, action, note string, args ...any)
}

// NewRecorder adapts an events.k8s.io recorder, as the manager's GetEventRecorder
// returns. It needs create and patch on events in the group events.k8s.io. A nil
// recorder discards events.
//
// Messages are cut to the 1,024 bytes that the API server accepts. An event's
// action is "Reconcile-" and a checksum of its message: the recorder folds
// events that differ only in their message into the first, so "created db-1"
// would otherwise be reported as a second "created db-0".
func NewRecorder(r frameworkRecorder) reconcilekit.EventRecorder {
	return recorder{r}
}

type recorder struct{ events frameworkRecorder }

func (r recorder) Eventf(obj runtime.Object, eventtype, reason, format string, args ...any) {
	if nilcheck.IsNil(r.events) {
		return
	}
	note := cut(fmt.Sprintf(format, args...), maxNoteBytes)
	action := fmt.Sprintf("Reconcile-%08x", crc32.ChecksumIEEE([]byte(note)))
	r.events.Eventf(obj, nil, eventtype, cut(reason, maxReasonBytes), action, "%s", note)
}

// cut returns at most limit bytes of text, without invalid or halved runes,
// which JSON would turn into three bytes each.
func cut(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
