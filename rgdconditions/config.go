package rgdconditions

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/utils/clock"
)

// Config tunes a [ResourceGraphDefinitionReconciler]. The zero value works.
type Config struct {
	// AllowCRDDeletion has the deletion of a definition delete its CRD, and with
	// it every instance. Without it, a deleted definition waits until you have
	// deleted its instances.
	AllowCRDDeletion bool
	// RegisterWithoutGraph has a kind registered even if no revision that fits it builds, as
	// after a restart with a CRD missing. [Registration.Serving] then has an Err and no Graph.
	// instances.Sync requires it, so that instances can still be deleted and do not stay Ready.
	RegisterWithoutGraph bool
	// InstanceRequeueInterval is handed to the dynamic controller, as the time
	// after which to look again at an instance that is waiting. Default: 3s.
	InstanceRequeueInterval time.Duration
	// ProgressRequeueDelay is the [Result.RequeueAfter] of a pass that waits. Default: 3s.
	ProgressRequeueDelay time.Duration
	// MaxConcurrentReconciles is how many passes run at once; further calls wait
	// their turn. Default: 1.
	MaxConcurrentReconciles int
	// MaxGraphRevisions is how many of a definition's newest revisions are kept,
	// besides those being served. Default: 5. A negative number keeps all.
	MaxGraphRevisions int
	// RGDConfig is handed to the builder and the dynamic controller.
	RGDConfig RGDConfig

	// Version is the value of [VersionLabel], with any "+" as "-". Changing it
	// patches every generated CRD. Default: "reconcilekit".
	Version string
	// Labels are added to those of every generated CRD and its instances. A key
	// that the reconciler sets itself fails [ControllerReady].
	Labels map[string]string
	// Clock stamps conditions. Default: real time.
	Clock clock.PassiveClock
}

// RGDConfig bounds the collections of a graph. The builder and the dynamic
// controller enforce it.
type RGDConfig struct {
	// MaxCollectionSize is the most objects that one node expands to. Default: 1000.
	MaxCollectionSize int
	// MaxCollectionDimensionSize is the most forEach entries of one node. Default: 10.
	MaxCollectionDimensionSize int
}

const defaultDelay = 3 * time.Second

func (c Config) withDefaults() Config {
	c.InstanceRequeueInterval = positiveOr(c.InstanceRequeueInterval, defaultDelay)
	c.ProgressRequeueDelay = positiveOr(c.ProgressRequeueDelay, defaultDelay)
	c.MaxConcurrentReconciles = positiveOr(c.MaxConcurrentReconciles, 1)
	c.MaxGraphRevisions = cmp.Or(c.MaxGraphRevisions, 5)
	c.RGDConfig = c.RGDConfig.withDefaults()
	c.Version = cmp.Or(c.Version, "reconcilekit")
	c.Labels = maps.Clone(c.Labels)
	return c
}

func (c RGDConfig) withDefaults() RGDConfig {
	c.MaxCollectionSize = positiveOr(c.MaxCollectionSize, 1000)
	c.MaxCollectionDimensionSize = positiveOr(c.MaxCollectionDimensionSize, 10)
	return c
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}
