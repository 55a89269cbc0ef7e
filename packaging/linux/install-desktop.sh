#!/bin/sh
# Add cryomend to this user's application menu, with its icon and file types.
# Usage: install-desktop.sh [PATH_OF_CRYOMEND]. By default, the one on the PATH.
set -eu

here=$(dirname "$0")
data=${XDG_DATA_HOME:-$HOME/.local/share}
if ! found=$(command -v "${1:-cryomend}"); then
    echo "Cannot find ${1:-cryomend}. Give the path of the cryomend command." >&2
    exit 2
fi
# A desktop entry quotes as a shell does, and then doubles each backslash and per cent sign.
quoted=$(realpath -s "$found" | sed 's/[\\"`$]/\\&/g; s/[\\%]/&&/g')

install -D -m 644 "$here/../icons/cryomend.png" "$data/icons/hicolor/256x256/apps/cryomend.png"
install -D -m 644 "$here/cryomend-mime.xml" "$data/mime/packages/cryomend.xml"
mkdir -p "$data/applications"
{
    grep -v '^Exec=' "$here/cryomend.desktop"
    printf 'Exec="%s" %%F\n' "$quoted"
} >"$data/applications/cryomend.desktop"

if command -v update-mime-database >/dev/null; then update-mime-database "$data/mime"; fi
if command -v update-desktop-database >/dev/null; then update-desktop-database "$data/applications"; fi
echo "Added cryomend to the application menu."
