#!/usr/bin/env bash
# Fuzzes the targets named as arguments, or all, for FUZZTIME each. A finding is
# saved under the package's testdata/fuzz, where "go test" replays it.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

targets=$(git grep -oE '^func Fuzz\w+' -- '*_test.go')
for wanted in "$@"; do
	grep -q " $wanted\$" <<<"$targets" || { echo "fuzz: there is no target $wanted" >&2; exit 2; }
done

while IFS=': ' read -r file _ target; do
	[[ $# = 0 || " $* " == *" $target "* ]] || continue
	dir=$(dirname "$file")
	echo "$target in $dir"
	# "go test -fuzz" would measure the coverage of k8s.io/api too, and spend most
	# of each input clearing its counters.
	go test -c -o "$work/fuzz.test" -gcflags="$(go list -m)/...=-d=libfuzzer" "./$dir"
	(cd "$dir" && "$work/fuzz.test" -test.run='^$' -test.fuzz="^$target\$" -test.fuzztime="${FUZZTIME:-5m}" \
		-test.fuzzminimizetime=20x -test.fuzzcachedir="$(go env GOCACHE)/fuzz/$(go list .)" </dev/null)
done <<<"$targets"
