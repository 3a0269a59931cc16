#!/usr/bin/env bash
# Compares the exported API with its record. An incompatible change always
# fails. An addition fails "check", and is taken into the record by "record".
set -euo pipefail
apidiff=$1 record=hack/api.record module=$(go list -m)

changes=$("$apidiff" -m "$record" "$module")
if grep -q '^Incompatible changes' <<<"$changes"; then
	printf '%s\nA released API only grows: undo this.\n' "$changes"
	exit 1
elif [ -z "$changes" ]; then
	echo "The exported API matches its record."
elif [ "$2" = record ]; then
	echo "$changes"
	"$apidiff" -m -w "$record" "$module"
else
	printf '%s\nRun "make api" to record these additions.\n' "$changes"
	exit 1
fi
