#!/usr/bin/env bash
# Prints the path of Chainsaw, after building it into .cache if need be.
#
# "go install" cannot build this version with Go 1.26, so it is built from a copy. That
# also saves minutes: the copy takes the example's versions of what the two share, which
# are then compiled once, and leaves out the cloud SDKs that fetch manifests by URL.
set -euo pipefail
version=v0.2.12
root=$(cd "$(dirname "$0")/.." && pwd)
program=$root/.cache/chainsaw-$version/chainsaw

# copy MODULE@VERSION FOLDER
copy() {
	go mod download "$1"
	cp -r "$(go env GOMODCACHE)/$1/." "$2"
	chmod -R u+w "$2"
}

build() {
	copy "github.com/kyverno/chainsaw@$version" .
	copy "$(awk '$1 ~ /kubectl-validate$/ { print $1 "@" $2 }' go.mod)" validate

	# Interfaces of Go and of client-go have gained these methods, which nothing here calls.
	echo 'func (*TestDeps) ModulePath() string { return "" }' >>pkg/runner/internal/test_deps.go
	for type in composite file http OpenApi overlay; do
		echo "func (*${type}GroupVersion) ServerRelativeURL() string { return \"\" }"
	done >>validate/pkg/openapiclient/groupversion/file.go
	# apimachinery no longer lowers the names of untagged fields.
	sed -i 's/ToUnstructured(&gvk)/ToUnstructured(\&map[string]string{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind})/' \
		validate/pkg/openapiclient/local_crds.go

	mkdir getter
	echo 'module github.com/hashicorp/go-getter' >getter/go.mod
	cat >getter/getter.go <<-'END'
		package getter

		import ("context"; "errors")

		const ClientModeFile = 0

		type Client struct { Ctx context.Context; Src, Dst string; Mode int }

		func (*Client) Get() error { return errors.New("this build reads manifests only from files") }
	END
	awk '$2 ~ /^v[0-9]/ && $1 !~ /reconcilekit|\/kro$/ { print "-require=" $1 "@" $2 }' "$root/examples/operator/go.mod" |
		xargs go mod edit -go=1.26.0 -replace=github.com/hashicorp/go-getter=./getter -replace=sigs.k8s.io/kubectl-validate=./validate
	go build -mod=mod -ldflags='-s -w' -o "$program" .
}

if [ ! -x "$program" ]; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	build >&2
fi
echo "$program"
