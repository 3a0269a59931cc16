package contract

import (
	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func jobUpdates(s *suite) {
	for name, suspended := range map[string]bool{"started": false, "suspended": true} {
		// With no parallelism, it starts no pod and never finishes.
		job := &batchv1.Job{ObjectMeta: s.meta(name), Spec: batchv1.JobSpec{Parallelism: ptr.To[int32](0), Suspend: &suspended, Template: template("db:1")}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.ok(s.create(job))
		immutable := func(path, patch string) {
			err := s.merge(job, `{"spec":{%s}}`, patch)
			s.refused(metav1.StatusReasonInvalid, err, name, " ", patch)
			assert.ErrorContains(s, err, path+": Invalid value")
			assert.ErrorContains(s, err, "field is immutable")
		}
		immutable("spec.template", `"template":{"spec":{"containers":[{"name":"main","image":"db:2"}]}}`)
		immutable("spec.selector", `"selector":{"matchLabels":{"app":"db"}}`)
		for _, patch := range []string{`"template":{"spec":{"nodeSelector":{"a":"b"}}}`, `"template":{"metadata":{"annotations":{"a":"b"}}}`} {
			if suspended {
				assert.NoError(s, s.merge(job, `{"spec":{%s}}`, patch), patch)
			} else {
				immutable("spec.template", patch)
			}
		}
		assert.NoError(s, s.merge(job, `{"spec":{"activeDeadlineSeconds":3600}}`))
		assert.NoError(s, s.merge(job, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"db:1"}]}}}}`), "defaults are no change")
	}
}
