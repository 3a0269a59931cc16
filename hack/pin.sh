#!/usr/bin/env bash
# Has ctrlkit require the root module at a commit, by default HEAD. Users of ctrlkit
# get that version, since a replace counts only in the main module. Run it after a change
# to the library that ctrlkit should bring along, on a commit that is on main: a rebase
# would leave the version naming nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=$(git rev-parse --verify "${1:-HEAD}^{commit}")
if ! git merge-base --is-ancestor "$commit" main; then
	echo "$commit is not on main." >&2
	exit 1
fi
module=$(GOWORK=off go list -m)
version=$(git describe --exact-match --tags --match 'v[0-9]*' "$commit" 2>/dev/null) ||
	version=v0.0.0-$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd "$commit")-${commit:0:12}
go -C ctrlkit mod edit -require="$module@$version"
GOWORK=off go -C examples/operator mod tidy
echo "ctrlkit requires $module $version. Commit that, and run \"make fetch-check\"."
