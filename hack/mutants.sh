#!/usr/bin/env bash
# Plants each bug of mutants.txt in turn, and reports whether the soak catches it.
# The tree is never edited.
#
# Arguments name the mutants to try; with none, all are. HISTORIES is how long
# the soak may look for one that its known plot misses, and OWN_TESTS=yes also
# reports whether the tests of its own packages catch it.
set -euo pipefail
cd "$(dirname "$0")/.."
shopt -u patsub_replacement 2>/dev/null || true # an & in Go code is only text

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
overlay=-overlay=$work/overlay.json

die() {
	echo "mutants: $*" >&2
	exit 2
}

# Debugging data would double the time of each build.
build() { go test -c -vet=off -ldflags=-w -gcflags=-dwarf=false "$@"; }

# plant FILE OLD NEW writes the overlay.
plant() {
	local text
	text=$(<"$1")
	[[ $text == *"$2"* && ${text#*"$2"} != *"$2"* ]] || die "$name: $1 must hold this exactly once: $2"
	printf '%s\n' "${text/"$2"/"$3"}" >"$work/mutant.go"
	printf '{"Replace": {"%s": "%s"}}' "$PWD/$1" "$work/mutant.go" >"$work/overlay.json"
}

# passes FLAG... runs the soak with the mutant.
passes() { "$work/mutant.test" -test.run='^TestSoak$' "$@" >"$work/log" 2>&1; }

# soak SUBJECTS sets by_soak to the plot that fails and how. If the first subject has
# a seed, that plot is tried before any search.
soak() {
	local known=${1%%,*} searched='' plot promise
	build "$overlay" -o "$work/mutant.test" ./internal/soak || die "$name does not compile"
	by_soak=SURVIVED
	if [[ $known != */* ]] || passes -replay="$known"; then
		searched=', by search'
		passes -subjects="${known%/*}${1#"$known"}" -histories="${HISTORIES:-20000}" && return
	fi
	plot=$(sed -n 's/^ *replay: .* -replay //p' "$work/log" | head -n 1)
	[ -n "$plot" ] || die "$name: the soak failed without naming a plot: $(cat "$work/log")"
	"$work/sound.test" -test.run='^TestSoak$' -replay="$plot" >"$work/replay" || die "without any mutant: $(cat "$work/replay")"
	promise=$(sed -n '/^ *replay: /q; /promise [1-9]/{s/.*\(promise [1-9]\).*/\1/p;q;}' "$work/log")
	by_soak="$plot, ${promise:-harness}$searched"
}

# own_tests PACKAGE... sets by_own.
own_tests() {
	by_own='not run'
	[ "${OWN_TESTS:-no}" = yes ] || return 0
	go test -vet=off "$@" >"$work/log" 2>&1 || die "tests fail without any mutant: $(cat "$work/log")"
	by_own=missed
	go test "$overlay" -vet=off -failfast "$@" >"$work/log" 2>&1 && return
	grep -q '^ *--- FAIL' "$work/log" || die "$name: no test failed, yet: $(cat "$work/log")"
	by_own=caught
}

# each FUNCTION calls it with the variables of each chosen mutant set.
each() {
	local name file subjects packages old new
	while read -ru 3 name file subjects packages && read -ru 3 old && read -ru 3 new; do
		[[ $old == '- '* && $new == '+ '* ]] || die "$name: a line with - and one with + must follow"
		if [[ -z $chosen || " $chosen " == *" $name "* ]]; then
			plant "$file" "${old#- }" "${new#+ }"
			"$1"
		fi
	done 3< <(grep -v '^#\|^$' hack/mutants.txt)
}

row() { printf '%-36s %-40s %s\n' "$@"; }

try() {
	soak "$subjects"
	# shellcheck disable=SC2086 # it is a list
	own_tests $packages
	row "$name" "$by_soak" "$by_own"
	planted=$((planted + 1))
	[ "$by_soak" = SURVIVED ] || caught=$((caught + 1))
	[ "$by_own" != caught ] || caught_by_own=$((caught_by_own + 1))
}

chosen=$* planted=0 caught=0 caught_by_own=0
for wanted in "$@"; do
	grep -q "^$wanted " hack/mutants.txt || die "there is no mutant $wanted"
done
each true # a stale entry should not wait its turn to be found
build -o "$work/sound.test" ./internal/soak
row mutant 'the soak' "the packages' own tests"
each try
row "of $planted, in ${SECONDS}s" "$caught caught" "$caught_by_own caught"
[ "$caught" = "$planted" ]
