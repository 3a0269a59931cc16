apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
resolvConf: ""
# The bridge of pods.conflist, where "guest network" answers.
clusterDNS: [10.88.0.1]
clusterDomain: cluster.local
enableServer: false
healthzPort: 0
evictionHard:
  memory.available: 10Mi
# An emulated core on a busy machine is slow.
runtimeRequestTimeout: 10m
