#!/usr/bin/env bash
# Compares the exported API with its record. An incompatible change always
# fails. An addition fails "check", and is taken into the record by "record".
# Usage: api.sh APIDIFF check|record FOLDER RECORD
set -euo pipefail
apidiff=$1 record=$PWD/$4
cd "$3"
module=$(go list -m)

changes=$("$apidiff" -m "$record" "$module")
if grep -q '^Incompatible changes' <<<"$changes"; then
	printf '%s\nA released API only grows: undo this.\n' "$changes"
	exit 1
elif [ -z "$changes" ]; then
	echo "The exported API of $module matches its record."
elif [ "$2" = record ]; then
	echo "$changes"
	"$apidiff" -m -w "$record" "$module"
else
	printf '%s\nRun "make api" to record these additions.\n' "$changes"
	exit 1
fi
