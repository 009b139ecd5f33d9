#!/bin/sh
# Both halves of a manifest item that carries FOLDER/HOST.pem. It goes with certificate.yaml, and needs jq.
# usage: certificate.sh seal|land FOLDER
set -eu

arguments=$(cat)
file=$2/$(printf '%s' "$arguments" | jq -r .moment.host).pem

case $1 in
  seal) cat "$file" ;;
  land)
    umask 077
    mkdir -p "$2"
    # Bytes that are not UTF-8 come in hexadecimal.
    if printf '%s' "$arguments" | jq -e '.data | type == "string"' >/dev/null; then
      printf '%s' "$arguments" | jq -j .data
    else
      printf '%s' "$arguments" | jq -j '.data[] | ascii_upcase' | basenc --base16 --decode
    fi >"$file.new"
    # The app is unprivileged, and reads it through the folder's group.
    chgrp --reference="$2" "$file.new"
    chmod g+r "$file.new"
    sync "$file.new"
    # What was there is kept, under a numbered name.
    mv --backup=numbered "$file.new" "$file"
    sync "$2"
    ;;
  *) exit 2 ;;
esac
