#!/usr/bin/env bash
# Runs a module's tests against the newest release of some modules that this Go can build.
# go.mod is only a floor: users build us against anything newer.
# Usage: [TESTFLAGS=...] test-newest.sh FOLDER MODULE...   The modules share their version numbers.
set -euo pipefail
mkdir -p .cache
modfile=$PWD/.cache/newest-${2##*/}.mod
cd "$1"
shift
for version in $(go list -m -versions "$1" | tr ' ' '\n' | grep -E '^v[0-9.]+$' | sort -rV | head -n 10); do
	cp go.mod "$modfile"
	cp go.sum "${modfile%.mod}.sum"
	if go get -modfile="$modfile" "${@/%/@$version}"; then
		echo "Testing with $* $version"
		# shellcheck disable=SC2086 # one flag a word
		exec go test -modfile="$modfile" -mod=mod ${TESTFLAGS:-} ./...
	fi
done
echo "None of the ten newest releases of $1 could be used." >&2
exit 1
