apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
resolvConf: ""
enableServer: false
healthzPort: 0
evictionHard:
  memory.available: 10Mi
# An emulated core on a busy machine is slow.
runtimeRequestTimeout: 10m
