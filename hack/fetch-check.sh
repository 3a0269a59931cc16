#!/usr/bin/env bash
# Does as a user would: in a module of its own, fetches ctrlkit at HEAD with "go get"
# and builds the quickstart. Git is sent to a local clone, and sees only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
export GOWORK=off
module=$(go list -m)
pinned=$(go -C ctrlkit list -m -f '{{.Version}}' "$module")
if [ "$(git rev-list --count HEAD)" = 1 ] || [ "$(git rev-parse --is-shallow-repository)" = true ]; then
	echo "Not checked: this clone lacks the history from which $module $pinned would be fetched."
	exit 0
fi
if ! git merge-base --is-ancestor "${pinned##*-}" HEAD; then
	echo "ctrlkit requires $module $pinned, which is no ancestor of HEAD: run hack/pin.sh." >&2
	exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git init -q --bare --initial-branch=main "$scratch/clone"
git -C "$scratch/clone" fetch -q "$PWD" HEAD:main 'refs/tags/*:refs/tags/*'
mkdir "$scratch/user"
git archive HEAD:examples/operator/quickstart | tar -x -C "$scratch/user" --exclude='*_test.go'
head=$(git rev-parse HEAD)

cd "$scratch/user"
go mod init example.com/user
(
	# A module cache of its own keeps an earlier run from answering for git. The usual
	# one serves as a proxy for all that it has of other modules.
	GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
	export GOPROXY GOMODCACHE=$scratch/modules GOPRIVATE=$module GOFLAGS=-modcacherw GIT_ALLOW_PROTOCOL=file
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$scratch/clone.insteadOf GIT_CONFIG_VALUE_0=https://$module
	go get "$module/ctrlkit@$head" 2> >(grep -v '^go: \(downloading\|added\)' >&2)
	go mod tidy 2> >(grep -v '^go: downloading' >&2)
	go list -m "$module" "$module/ctrlkit" sigs.k8s.io/controller-runtime
	# Build what was fetched beside the usual copies of the rest, which are compiled already.
	go list -m -f '-replace={{.Path}}={{.Dir}}' "$module" "$module/ctrlkit" | xargs -d '\n' go mod edit
)
go build -mod=mod . "$module/ctrlkit/..."
echo "A module outside the repository fetches ctrlkit and builds."
