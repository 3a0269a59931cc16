package soak

import (
	"bytes"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const founderVariable, peersVariable = "FOUNDER", "PEERS"

// start returns an operator that asks the service, syncs, keeps the disruption budget and
// does what is due. It remembers nothing.
func (e ensemble) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	return func(ctx context.Context) (time.Duration, error) {
		set := &instanceset.InstanceSet{}
		if err := c.Get(ctx, types.NamespacedName{Namespace: namespace, Name: ownerName}, set); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(set)
		defer w.loseStatusIfDoomed()
		w.raft.upset, w.raft.drained = false, false
		w.raft.lapsed.Clear()
		var members map[string]instanceset.MemberState
		var answer map[string]instanceset.MemberState
		if callService(ctx, env.Client, "list", func() { answer = w.memberList() }) == nil {
			members = answer
		}
		opts, read := e.options(c, env, members), w.pass.spec.(ensemble)
		return runSync(ctx, c, set, &set.Status, func() (reconcilekit.Plan, instanceset.InstanceSetStatus, error) {
			result, err := instanceset.Sync(ctx, fullClient{c, live}, set, opts)
			read.review(w, result, err)
			if err == nil && e.budgeted {
				latest := *set
				latest.Status = result.Status
				err = keepBudget(ctx, c.to, env.Live, &latest, opts)
			}
			for i := 0; err == nil && i < len(result.Due); i++ {
				a := result.Due[i]
				err = callService(ctx, c.to, fmt.Sprint(a.Kind, "-", a.Instance), func() { read.carryOut(w, a) })
			}
			return result.Plan, result.Status, err
		})
	}
}

// callService passes for a call to the cluster, so that it can fail, lose its reply or be followed by a crash.
func callService(ctx context.Context, c *reconciletest.Client, name string, do func()) error {
	return c.Send(ctx, reconciletest.Request{Verb: reconciletest.Create, Object: &corev1.Service{ObjectMeta: named(name)}, Steps: func(*reconciletest.Client) error {
		do()
		return nil
	}})
}

func (e ensemble) options(c *client, env reconciletest.Env, members map[string]instanceset.MemberState) instanceset.Options {
	opts := instanceset.Options{
		Clock: env.Clock, Nodes: env.Live, ServiceName: "peers",
		Membership: &instanceset.Membership{Members: members, FreshVolumes: !e.reusesData},
		FirstBoot: func(b instanceset.Boot) []corev1.EnvVar {
			return []corev1.EnvVar{{Name: founderVariable, Value: fmt.Sprint(b.Founder)}, {Name: peersVariable, Value: fmt.Sprint(len(members))}}
		},
	}
	if e.gated {
		opts.PodStatus = c
	}
	if e.budgeted {
		opts.Evictor = podClient{c}
	}
	if e.resizer {
		opts.Resizer = podClient{c}
	}
	return opts
}

func keepBudget(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, set *instanceset.InstanceSet, opts instanceset.Options) error {
	want, err := instanceset.DisruptionBudget(set, opts)
	if err != nil {
		return err
	}
	have := &policyv1.PodDisruptionBudget{}
	if err := live.Get(ctx, keyOf(want), have); apierrors.IsNotFound(err) {
		return c.Create(ctx, want)
	} else if err != nil || equality.Semantic.DeepEqual(have.Spec, want.Spec) {
		return err
	}
	have.Spec = want.Spec
	return c.Update(ctx, have)
}

// A podClient checks the preconditions of evictions and resizes.
type podClient struct{ *client }

func (c podClient) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	c.w.check(survivesLag, pod.UID != "" && pod.ResourceVersion != "", "the eviction of %s lacks a precondition", pod.Name)
	c.w.raft.ownEviction = true
	defer func() { c.w.raft.ownEviction = false }()
	return c.to.EvictPod(ctx, pod)
}

func (c podClient) ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	c.w.check(survivesLag, bytes.Contains(patch, []byte(pod.UID)) || bytes.Contains(patch, []byte(`"resourceVersion"`)), "the resize of %s has no precondition", pod.Name)
	return c.to.ResizePod(ctx, pod, patch)
}
