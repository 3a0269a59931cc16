package children

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// discreet is a client whose errors for Secrets quote no value. The server and its
// webhooks echo what they refuse, and errors end up in events, conditions and logs.
type discreet struct {
	reconcilekit.Client
	writes map[types.NamespacedName]*write
}

func newDiscreet(c reconcilekit.Client, writes []*write) discreet {
	d := discreet{c, map[types.NamespacedName]*write{}}
	for _, w := range writes {
		if w != nil && w.id.kind == kinds.Secret {
			d.writes[w.id.key] = w
		}
	}
	return d
}

// Concurrency passes on what the client says of itself.
func (d discreet) Concurrency() int {
	if c, ok := d.Client.(interface{ Concurrency() int }); ok {
		return c.Concurrency()
	}
	return 1
}

func (d discreet) Create(ctx context.Context, obj reconcilekit.Object) error {
	return d.guard(obj, func() error { return d.Client.Create(ctx, obj) })
}

func (d discreet) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return d.guard(obj, func() error { return d.Client.Patch(ctx, obj, kind, patch) })
}

func (d discreet) Delete(ctx context.Context, obj reconcilekit.Object) error {
	if err := unhold(ctx, d, obj); err != nil {
		return err
	}
	return d.guard(obj, func() error { return d.Client.Delete(ctx, obj) })
}

func (d discreet) guard(obj reconcilekit.Object, call func() error) error {
	w, secret := d.writes[child.KeyOf(obj)], isSecret(obj)
	err := call()
	if err == nil || !secret || w == nil {
		return err
	}
	is := func(target error) bool { return errors.Is(err, target) }
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return &standIn{withheld(status.Status()), is}
	}
	// The client's own errors, such as a timeout, are kept unless they quote the request.
	if quotes(err.Error(), w.sent) || w.live != nil && quotes(err.Error(), w.live.content) {
		return &standIn{errors.New("the request failed, " + whyWithheld), is}
	}
	return err
}

// A standIn matches what the error that it replaces does, and gives no way to reach that.
type standIn struct {
	error
	is func(target error) bool
}

func (e *standIn) Is(target error) bool { return e.is(target) }
func (e *standIn) Unwrap() error        { return e.error }

func isSecret(obj reconcilekit.Object) bool {
	kind, err := kinds.Of(obj, nil)
	return err == nil && kind.GroupKind() == kinds.Secret
}

const whyWithheld = "with a message that is withheld because it may quote the Secret"

// harmless matches the parts of the server's messages that hold only names.
var harmless = regexp.MustCompile(`User "[^"]*" cannot \w+ resource "secrets" in API group ""( in the namespace "[^"]*")?` +
	`|admission webhook "[^"]*" denied the request|failed calling webhook "[^"]*"|ValidatingAdmissionPolicy '[^']*'` +
	`|exceeded quota: [\w.-]+|namespaces "[^"]*" not found|namespace [\w-]+ because it is being terminated`)

// withheld keeps what programs go by, and the fields at fault. Searching a message for
// the values would miss one that is cut short or encoded in some other way.
func withheld(status metav1.Status) error {
	out := metav1.Status{Status: metav1.StatusFailure, Code: status.Code, Reason: status.Reason}
	var facts []string
	if fact := harmless.FindString(status.Message); fact != "" {
		facts = append(facts, fact)
	}
	if status.Details != nil {
		out.Details = &metav1.StatusDetails{Name: status.Details.Name, Kind: status.Details.Kind, RetryAfterSeconds: status.Details.RetryAfterSeconds}
		for _, cause := range status.Details.Causes {
			kept := metav1.StatusCause{Type: cause.Type, Field: cause.Field, Message: string(cause.Type)}
			if redact.IsImmutable(cause) {
				kept.Message = "field is immutable"
			}
			out.Details.Causes, facts = append(out.Details.Causes, kept), append(facts, kept.Field+": "+kept.Message)
		}
	}
	out.Message = fmt.Sprintf("the server answered %d %s, %s", status.Code, status.Reason, whyWithheld)
	if facts != nil {
		out.Message += " (" + listed(facts) + ")"
	}
	return &apierrors.StatusError{ErrStatus: out}
}

func quotes(text string, secret map[string]any) bool {
	data, _ := secret["data"].(map[string]any)
	for _, value := range data {
		encoded, _ := value.(string)
		plain, _ := base64.StdEncoding.DecodeString(encoded)
		escaped, numbers := fmt.Sprintf("%q", plain), fmt.Sprintf("%d", plain)
		forms := []string{encoded, string(plain), escaped[1 : len(escaped)-1], numbers[1 : len(numbers)-1]}
		if slices.ContainsFunc(forms, func(form string) bool { return form != "" && strings.Contains(text, form) }) {
			return true
		}
	}
	return false
}

// withoutSecrets returns a plan that has been applied in a form that is safe to log whole.
func withoutSecrets(plan reconcilekit.Plan) reconcilekit.Plan {
	plan.Steps = slices.Clone(plan.Steps)
	for i, step := range plan.Steps {
		if isSecret(step.Object) {
			named := child.EmptyLike(step.Object)
			named.SetNamespace(step.Object.GetNamespace())
			named.SetName(step.Object.GetName())
			plan.Steps[i].Object, plan.Steps[i].Patch = named, nil
		}
	}
	return plan
}
