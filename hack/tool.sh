#!/usr/bin/env bash
# Prints the folder that holds a tool's programs, after installing them from
# conda-forge into .cache if need be.
set -euo pipefail
folder=$1
case $1 in
golangci-lint)
	packages=(golangci-lint=2.12.2)
	program=golangci-lint
	if found=$(command -v golangci-lint); then exec dirname "$found"; fi
	otherwise="put golangci-lint 2.12 or later on PATH"
	;;
control-plane)
	version=${KUBERNETES_VERSION:-1.34.3}
	folder+=${KUBERNETES_VERSION:+-$version}
	packages=("kubernetes-server=$version" "kubernetes-client=$version" etcd=3.4.16)
	program=kube-apiserver
	otherwise="set KUBEBUILDER_ASSETS to a folder with etcd, kubectl, kube-apiserver, kube-controller-manager and kube-scheduler"
	;;
*)
	echo "usage: $0 golangci-lint|control-plane" >&2
	exit 2
	;;
esac

prefix=$(cd "$(dirname "$0")/.." && pwd)/.cache/$folder
if [ ! -x "$prefix/bin/$program" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "$1 is missing. Install micromamba and try again, or $otherwise." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
fi
echo "$prefix/bin"
