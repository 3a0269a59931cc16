package ctrlkit

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
)

const (
	eventBurst    = 25
	eventInterval = time.Minute
	repeatAfter   = 10 * time.Minute
)

// eventLimits are those of one owner. Transitions have a budget of their own, so that
// the steps of a long rollout do not use up the event that says it is over.
type eventLimits struct {
	mu                 sync.Mutex
	ofPasses, ofStatus budget
	warned             map[string]time.Time
}

// A budget has a limiter for each type of event.
type budget map[string]*rate.Limiter

func (l *eventLimits) admit(from *budget, eventType, text string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.warned, func(_ string, at time.Time) bool { return now.Sub(at) >= repeatAfter })
	isWarning := eventType == corev1.EventTypeWarning
	if _, repeat := l.warned[text]; repeat && isWarning {
		return false
	}
	if *from == nil {
		*from = budget{}
	}
	if (*from)[eventType] == nil {
		(*from)[eventType] = rate.NewLimiter(rate.Every(eventInterval), eventBurst)
	}
	if !(*from)[eventType].AllowN(now, 1) {
		return false
	}
	if isWarning {
		if l.warned == nil {
			l.warned = map[string]time.Time{}
		}
		l.warned[text] = now
	}
	return true
}

// limitedRecorder drops the Warning that each retry would repeat, and whatever is over budget.
type limitedRecorder struct {
	next   reconcilekit.EventRecorder // nil to drop all
	limits *eventLimits
	budget *budget
	now    func() time.Time
}

func (r *limitedRecorder) Eventf(obj runtime.Object, eventType, reason, format string, args ...any) {
	if r.next == nil {
		return
	}
	message, about := fmt.Sprintf(format, args...), ""
	if named, ok := obj.(metav1.Object); ok {
		about = fmt.Sprint(named.GetUID(), " ", named.GetGeneration()) // after an edit, the same failure is news
	}
	if r.limits.admit(r.budget, eventType, about+" "+reason+" "+message, r.now()) {
		r.next.Eventf(obj, eventType, reason, "%s", message)
	}
}
