#!/usr/bin/env bash
# Plants the bugs of mutants/*.txt, and reports for each whether the soak catches it.
# One build holds them all, and MUTANT switches one on. The tree is never edited.
#
# Arguments name the mutants to try; with none, all are. HISTORIES is how long
# the soak may look for one that its known plot misses, and OWN_TESTS=yes also
# reports whether the tests of its own packages catch it.
#
# A bug has three lines:
#
#   name  file  subjects-of-the-soak  packages-whose-tests-should-notice...
#   - text that the file holds exactly once, in a function or in the value of a variable
#   + what replaces it
#
# The first subject may have a seed, as in adapter/17. That plot is known to catch the
# bug, and saves a search. When the report says "by search", put its plot here.
set -euo pipefail
cd "$(dirname "$0")/.."
unset MUTANT

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
overlay=-overlay=$work/overlay.json

die() {
	echo "mutants: $*" >&2
	exit 2
}

play() { "$work/soak.test" -test.run='^TestSoak$' "$@" >"$work/log" 2>&1; }

# soak SUBJECTS sets by_soak to the plot that fails and how. If the first subject has
# a seed, that plot is tried before any search.
soak() {
	local known=${1%%,*} searched='' plot promise
	by_soak=SURVIVED
	if [[ $known != */* ]] || MUTANT=$name play -replay="$known"; then
		searched=', by search'
		local search=(-subjects="${known%/*}${1#"$known"}" -histories="${HISTORIES:-20000}")
		# Most bugs need no fault, and plots without any are eight times as quick.
		MUTANT=$name play "${search[@]}" -no-faults && MUTANT=$name play "${search[@]}" && return
	fi
	plot=$(sed -n '/^ *replay: /{s/.* -replay //p;q;}' "$work/log")
	[ -n "$plot" ] || die "$name: the soak failed without naming a plot: $(cat "$work/log")"
	promise=$(sed -n '/^ *replay: /q; /promise [1-9]/{s/.*\(promise [1-9]\).*/\1/p;q;}' "$work/log")
	play -replay="$plot" || die "without any mutant: $(cat "$work/log")"
	by_soak="$plot, ${promise:-harness}$searched"
}

# own_tests PACKAGE... sets by_own.
own_tests() {
	by_own=''
	[ "${OWN_TESTS:-no}" = yes ] || return 0
	go test -vet=off "$@" >"$work/log" 2>&1 || die "tests fail without any mutant: $(cat "$work/log")"
	by_own='missed by its own tests'
	MUTANT=$name go test "$overlay" -vet=off -count=1 -failfast "$@" >"$work/log" 2>&1 && return
	grep -q '^ *--- FAIL' "$work/log" || die "$name: no test failed, yet: $(cat "$work/log")"
	by_own='caught by its own tests'
}

cat hack/mutants/*.txt >"$work/list"
go run ./internal/cmd/plant "$work/list" "$work" "$@" >"$work/chosen"
go test -c -vet=off -ldflags=-w "$overlay" -o "$work/soak.test" ./internal/soak || die "a mutant does not compile"

planted=0 caught=0
while read -ru 3 name subjects packages; do
	soak "$subjects"
	# shellcheck disable=SC2086 # it is a list
	own_tests $packages
	printf '%-36s %-40s %s\n' "$name" "$by_soak" "$by_own"
	planted=$((planted + 1))
	[ "$by_soak" = SURVIVED ] || caught=$((caught + 1))
done 3<"$work/chosen"
echo "the soak caught $caught of $planted, in ${SECONDS}s"
[ "$caught" = "$planted" ]
