#!/usr/bin/env bash
# Fuzzes every target in turn, for FUZZTIME each. A finding is saved under the
# package's testdata/fuzz, where "go test" replays it.
set -euo pipefail
git grep -oE '^func Fuzz\w+' -- '*_test.go' | while IFS=': ' read -r file _ target; do
	echo "$target in $(dirname "$file")"
	go -C "$(dirname "$file")" test -run='^$' -fuzz="^$target\$" -fuzztime="${FUZZTIME:-5m}" -fuzzminimizetime=20x . </dev/null
done
