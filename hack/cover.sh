#!/usr/bin/env bash
# Fails if the tests reach under 90% of the hand-written statements of the module in a folder.
set -euo pipefail
mkdir -p .cache
profile=$PWD/.cache/cover-${1/#./root}.out
cd "$1"
library=$(go list ./... | grep -Ev '/examples/|/internal/(cmd|casefile|contract|repocheck|soak|testserver)')
# shellcheck disable=SC2086 # one package a word
go test -coverpkg="$(paste -sd, <<<"$library")" -coverprofile="$profile" $library | cut -f1-3
# A block is listed once for each test binary, and counts if any reached it.
awk 'NR > 1 && $1 !~ /zz_generated/ { size[$1] = $2; if ($3 > 0) reached[$1] = 1 }
END {
	for (block in size) { all += size[block]; if (block in reached) hit += size[block] }
	printf "statement coverage: %.1f%% of %d\n", 100 * hit / all, all
	exit 100 * hit < 90 * all
}' "$profile"
