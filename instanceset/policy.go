package instanceset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

const unlimited = math.MaxInt

// policy is the spec's policies, checked, with defaults and percentages resolved.
type policy struct {
	stop, parallel, onDelete            bool
	deleteWhenScaled, deleteWhenDeleted bool
	concurrency, canary, maxUnavailable int
	podUpdate, podUpgrade               podupdate.Policy
	minReady                            time.Duration
	members                             MemberUpdateStrategy // Parallel for a set without roles
	canarySpec                          *intstr.IntOrString
	roles                               map[string]gate.Role // by lower-case name
	// hasVoters and hasLeader say that such a role is declared, and allHaveRoles that not only exclusive ones are.
	hasVoters, hasLeader, allHaveRoles bool
	adopt                              labels.Selector // nil if absent
	deadline                           time.Duration
	historyLimit                       int
	rollback                           bool
}

func newPolicy(spec *InstanceSetSpec) (*policy, error) {
	retention := ptr.Deref(spec.PersistentVolumeClaimRetentionPolicy, PersistentVolumeClaimRetentionPolicy{})
	strategy := ptr.Deref(spec.InstanceUpdateStrategy, InstanceUpdateStrategy{})
	rolling := ptr.Deref(strategy.RollingUpdate, RollingUpdate{})
	rollingPath := specPath.Child("instanceUpdateStrategy", "rollingUpdate")

	c := checker{replicas: int(spec.replicas())}
	p := &policy{
		stop:              ptr.Deref(spec.Stop, false),
		parallel:          spec.PodManagementPolicy == appsv1.ParallelPodManagement,
		onDelete:          strategy.Type == OnDeleteStrategyType,
		deleteWhenScaled:  retention.WhenScaled == DeletePersistentVolumeClaimRetentionPolicyType,
		deleteWhenDeleted: retention.WhenDeleted == DeletePersistentVolumeClaimRetentionPolicyType,
		concurrency:       c.concurrency(spec.ParallelPodManagementConcurrency),
		canary:            c.amount(rollingPath.Child("replicas"), rolling.Replicas, true, unlimited),
		canarySpec:        rolling.Replicas,
		maxUnavailable:    max(1, c.amount(rollingPath.Child("maxUnavailable"), rolling.MaxUnavailable, false, 1)),
		podUpdate:         podupdate.Policy(spec.PodUpdatePolicy),
		podUpgrade:        podupdate.Policy(spec.PodUpgradePolicy),
		minReady:          time.Duration(spec.MinReadySeconds) * time.Second,
		members:           cmp.Or(ptr.Deref(spec.MemberUpdateStrategy, ""), SerialUpdateStrategy),
		roles:             c.roles(spec.Roles),
		adopt:             c.adopt(spec.Adopt),
		deadline:          time.Duration(c.atLeast("progressDeadlineSeconds", spec.ProgressDeadlineSeconds, 1, 1800)) * time.Second,
		historyLimit:      c.atLeast("revisionHistoryLimit", spec.RevisionHistoryLimit, 0, 10),
		rollback:          spec.RollbackOnFailure,
	}
	for _, role := range spec.Roles {
		p.hasVoters, p.hasLeader, p.allHaveRoles = p.hasVoters || role.ParticipatesInQuorum, p.hasLeader || role.IsExclusive, p.allHaveRoles || !role.IsExclusive
	}
	if p.minReady < 0 {
		c.errs = append(c.errs, field.Invalid(specPath.Child("minReadySeconds"), spec.MinReadySeconds, "must not be negative"))
	}
	podPolicies := []PodUpdatePolicyType{PreferInPlacePodUpdatePolicyType, ReCreatePodUpdatePolicyType, StrictInPlacePodUpdatePolicyType}
	fates := []PersistentVolumeClaimRetentionPolicyType{RetainPersistentVolumeClaimRetentionPolicyType, DeletePersistentVolumeClaimRetentionPolicyType}
	errs := slices.Concat(c.errs,
		oneOf(specPath.Child("podManagementPolicy"), spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement),
		oneOf(specPath.Child("memberUpdateStrategy"), p.members, SerialUpdateStrategy, ParallelUpdateStrategy, BestEffortParallelUpdateStrategy),
		oneOf(specPath.Child("instanceUpdateStrategy", "type"), strategy.Type, RollingUpdateStrategyType, OnDeleteStrategyType),
		oneOf(specPath.Child("podUpdatePolicy"), spec.PodUpdatePolicy, podPolicies...),
		oneOf(specPath.Child("podUpgradePolicy"), spec.PodUpgradePolicy, podPolicies...),
		oneOf(specPath.Child("persistentVolumeClaimRetentionPolicy", "whenDeleted"), retention.WhenDeleted, fates...),
		oneOf(specPath.Child("persistentVolumeClaimRetentionPolicy", "whenScaled"), retention.WhenScaled, fates...))
	if len(errs) > 0 {
		return nil, invalid(errs...)
	}
	if len(p.roles) == 0 {
		p.members = ParallelUpdateStrategy
	}
	if p.onDelete || p.canary >= c.replicas {
		p.canary = unlimited
	}
	return p, nil
}

// limitsCanary reports whether the canary limit would keep any of n instances back.
func (p *policy) limitsCanary(n int) bool {
	limit, err := intstr.GetScaledValueFromIntOrPercent(p.canarySpec, n, true)
	return err == nil && limit < n && !p.onDelete
}

// hasQuorum errs on the safe side for a set without roles.
func (p *policy) hasQuorum() bool { return p.hasVoters || len(p.roles) == 0 }

// role describes the role that a pod reports, which may be none.
func (p *policy) role(name string) gate.Role {
	return cmp.Or(p.roles[strings.ToLower(name)], gate.Role{Reported: name != ""})
}

func oneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}

// checker resolves values and collects what is wrong with them.
type checker struct {
	replicas int
	errs     field.ErrorList
}

func (c *checker) amount(path *field.Path, value *intstr.IntOrString, roundUp bool, absent int) int {
	if value == nil {
		return absent
	}
	n, err := intstr.GetScaledValueFromIntOrPercent(value, c.replicas, roundUp)
	if err != nil || strings.HasPrefix(value.String(), "-") {
		c.errs = append(c.errs, field.Invalid(path, value.String(), "must be a number or a percentage, and not negative"))
	}
	return n
}

func (c *checker) atLeast(name string, value *int32, least, absent int32) int {
	n := ptr.Deref(value, absent)
	if n < least {
		c.errs = append(c.errs, field.Invalid(specPath.Child(name), n, fmt.Sprint("must be at least ", least)))
	}
	return int(n)
}

func (c *checker) adopt(given *metav1.LabelSelector) labels.Selector {
	if given == nil {
		return nil
	}
	path := specPath.Child("adopt")
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		c.errs = append(c.errs, field.Invalid(path, field.OmitValueType{}, err.Error()))
	} else if selector.Empty() {
		c.errs = append(c.errs, field.Required(path, "must select by some label"))
	}
	return selector
}

func (c *checker) concurrency(value *intstr.IntOrString) int {
	if value == nil {
		return unlimited
	}
	path := specPath.Child("parallelPodManagementConcurrency")
	most := c.replicas
	if value.Type == intstr.String {
		// Whoever asks for less than 100% does not want all at once.
		if percent, _ := intstr.GetScaledValueFromIntOrPercent(value, 100, true); percent < 100 {
			most--
		}
	}
	return max(1, min(c.amount(path, value, true, 0), most))
}

func (c *checker) roles(list []ReplicaRole) map[string]gate.Role {
	roles, top := make(map[string]gate.Role, len(list)), math.MinInt
	for _, role := range list {
		if role.IsExclusive {
			top = max(top, role.UpdatePriority)
		}
	}
	for i, role := range list {
		name, path := strings.ToLower(role.Name), specPath.Child("roles").Index(i).Child("name")
		if _, repeated := roles[name]; repeated {
			c.errs = append(c.errs, field.Duplicate(path, role.Name))
		} else if name == "" {
			c.errs = append(c.errs, field.Required(path, ""))
		}
		roles[name] = gate.Role{Reported: true, Declared: true, Votes: role.ParticipatesInQuorum, Leads: role.IsExclusive && role.UpdatePriority == top, Priority: role.UpdatePriority}
	}
	return roles
}
