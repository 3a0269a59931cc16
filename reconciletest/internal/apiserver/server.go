// Package apiserver is the in-memory API server under reconciletest.
//
// Built-in kinds are stored as their Go types and all others as unstructured
// data. A stored object is never modified, so old versions, the log of writes
// and the stand-ins share them without copying. Like the real server, a write
// is prepared without a lock and committed by compare-and-swap, which leaves
// webhooks and watchers free to call the server.
package apiserver

import (
	"reflect"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// Object is any API object.
type Object = interface {
	metav1.Object
	runtime.Object
}

// The verbs of an [Event]. Patch and Apply may be followed by a subresource too.
const (
	Create       = "create"
	Update       = "update"
	UpdateStatus = "update status"
	Patch        = "patch"
	Apply        = "apply"
	Delete       = "delete"
)

// A Request says who addresses which object.
type Request struct {
	By   string
	Kind *Kind
	Key  types.NamespacedName
	// Manager owns the fields that a write sets. Without one they are not tracked.
	Manager string
	// DryRun has a write answered, but neither stored nor reported.
	DryRun bool
	// Admit, unless nil, may refuse the result of an update or a patch.
	Admit func(Object) error
}

// An Event is the outcome of one write request. Old and New are nil where there
// was no object, and the same object if the request changed nothing.
type Event struct {
	Request
	Verb     string
	Time     time.Time
	Old, New Object
	Err      error
}

// A Webhook may edit obj or refuse it. Old is nil for a create.
type Webhook func(obj, old Object) error

// Server is safe for concurrent use.
type Server struct {
	clock  clock.PassiveClock
	notify func(Event)

	mu        sync.Mutex
	revision  int64
	tables    map[schema.GroupKind]*table
	goTypes   map[reflect.Type]customType
	views     map[view]Object
	generated map[namePrefix]uint64
	webhooks  []Webhook

	fieldManager FieldManager
}

// New returns an empty server that reports every write request to notify.
func New(clock clock.PassiveClock, notify func(Event)) *Server {
	return &Server{
		clock:     clock,
		notify:    notify,
		tables:    map[schema.GroupKind]*table{},
		goTypes:   map[reflect.Type]customType{},
		views:     map[view]Object{},
		generated: map[namePrefix]uint64{},
	}
}

// Now returns the time in whole seconds, as the API stores it.
func (s *Server) Now() metav1.Time {
	return metav1.Unix(s.clock.Now().Unix(), 0)
}

// AddWebhook appends a webhook to those that see each create and update.
func (s *Server) AddWebhook(hook Webhook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.webhooks = append(s.webhooks, hook)
}

// KeyOf returns the namespace and name of obj.
func KeyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}
