#!/usr/bin/env bash
# A route.point script: makes ADDRESS the host's only address, by a signed dynamic update (RFC 2136).
# It needs jq and nsupdate. dns.yaml shows how to wire it.
set -euo pipefail

if (($# != 5)); then
  echo "usage: $0 ADDRESS ZONE KEY_FILE SERVER PORT <MOMENT.json" >&2
  exit 64
fi
address=$1 zone=$2 key_file=$3 server=$4 port=$5
ttl=30

# rehome passes only valid host names, which are safe in the commands below.
host=$(jq --exit-status --raw-output .host)
type=A
[[ $address != *:* ]] || type=AAAA

# One update is applied whole, so the name is never without an address, and a repeat changes nothing.
if said=$(nsupdate -v -t 10 -k "$key_file" 2>&1 <<END_OF_UPDATE
server $server $port
zone $zone
update delete $host. A
update delete $host. AAAA
update add $host. $ttl $type $address
send
END_OF_UPDATE
); then
  exit 0
fi
echo "$said" >&2
# 75 asks rehome to wait: a server that is out of reach may come back, but a refusal needs a person.
case $said in
  *"Communication with"* | *SERVFAIL*) exit 75 ;;
  *) exit 1 ;;
esac
