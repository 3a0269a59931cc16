#!/usr/bin/env bash
# Runs the tests against the newest release of k8s.io/* that this Go can build.
# go.mod is only a floor: users build us against anything newer.
set -euo pipefail
mkdir -p .cache
modfile=.cache/newest.mod
for version in $(go list -m -versions k8s.io/api | tr ' ' '\n' | grep -E '^v[0-9.]+$' | sort -rV | head -n 10); do
	cp go.mod $modfile
	cp go.sum .cache/newest.sum
	if go get -modfile=$modfile "k8s.io/api@$version" "k8s.io/apimachinery@$version"; then
		echo "Testing with k8s.io/* $version"
		exec go test -modfile=$modfile -mod=mod ./...
	fi
done
echo "None of the ten newest releases of k8s.io/* could be used." >&2
exit 1
