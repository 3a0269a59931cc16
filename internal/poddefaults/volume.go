package poddefaults

import corev1 "k8s.io/api/core/v1"

func defaultVolume(source *corev1.VolumeSource) {
	const fileMode = 0o644
	switch {
	case *source == corev1.VolumeSource{}:
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case source.ConfigMap != nil:
		fillPointer(&source.ConfigMap.DefaultMode, fileMode)
	case source.Secret != nil:
		fillPointer(&source.Secret.DefaultMode, fileMode)
	case source.HostPath != nil:
		fillPointer(&source.HostPath.Type, corev1.HostPathUnset)
	case source.DownwardAPI != nil:
		fillPointer(&source.DownwardAPI.DefaultMode, fileMode)
		defaultFiles(source.DownwardAPI.Items)
	case source.Projected != nil:
		fillPointer(&source.Projected.DefaultMode, fileMode)
		for _, projection := range source.Projected.Sources {
			if token := projection.ServiceAccountToken; token != nil {
				fillPointer(&token.ExpirationSeconds, 3600)
			}
			if projection.DownwardAPI != nil {
				defaultFiles(projection.DownwardAPI.Items)
			}
		}
	case source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil:
		claim := &source.Ephemeral.VolumeClaimTemplate.Spec
		fillPointer(&claim.VolumeMode, corev1.PersistentVolumeFilesystem)
		roundUp(claim.Resources.Limits)
		roundUp(claim.Resources.Requests)
	case source.Image != nil:
		fill(&source.Image.PullPolicy, PullPolicy(source.Image.Reference))
	case source.ISCSI != nil:
		fill(&source.ISCSI.ISCSIInterface, "default")
	case source.RBD != nil:
		fill(&source.RBD.RBDPool, "rbd")
		fill(&source.RBD.RadosUser, "admin")
		fill(&source.RBD.Keyring, "/etc/ceph/keyring")
	case source.AzureDisk != nil:
		fillPointer(&source.AzureDisk.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		fillPointer(&source.AzureDisk.Kind, corev1.AzureSharedBlobDisk)
		fillPointer(&source.AzureDisk.FSType, "ext4")
		fillPointer(&source.AzureDisk.ReadOnly, false)
	case source.ScaleIO != nil:
		fill(&source.ScaleIO.StorageMode, "ThinProvisioned")
		fill(&source.ScaleIO.FSType, "xfs")
	}
}

func defaultFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}
