#!/usr/bin/env bash
# Moves a real `fossil server` between two local boxes while a client writes to it through the first box's edge, then
# fails a move back so that it is rolled back, and counts the requests that failed and the writes that were lost.
# usage: demo.sh PATH/TO/rehome
set -euo pipefail

rehome=$(realpath "$1")
work=$(mktemp -d "${TMPDIR:-/tmp}/rehome-demo-XXXXXX")
host=wiki.example.com
agents=()
writer=""
export USER=${USER:-demo} FOSSIL_HOME=$work

step() { printf '\n== %s\n' "$*"; }

on() { "$rehome" --config "$work/$1/rehome.yaml" "${@:2}"; }

shown() {
  printf '%s$ rehome %s\n' "$1" "${*:2}"
  on "$@"
}

get() { curl --silent --fail --noproxy '*' --max-time 60 -H "Host: $host" "http://127.0.0.1:$edge_port$1" "${@:2}"; }

await() {
  local deadline=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "demo: gave up waiting for: $*" >&2
      return 1
    fi
    sleep 0.05
  done
}

# Prints the first of six free ports in a row.
free_ports() {
  local first port
  while first=$((10000 + RANDOM % 10000)); do
    for ((port = first; port < first + 6; ++port)); do
      ! (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null || continue 2
    done
    break
  done
  echo "$first"
}

# Makes one wiki page after another, for five minutes at most. It never retries.
write() {
  local page=0 answer end=$((SECONDS + 300))
  while [[ ! -e $work/enough ]] && ((SECONDS < end)); do
    page=$((page + 1))
    answer=$(get /wikiajax/save --cookie "$work/cookies" --referer "http://$host/" --write-out ' %{time_total}' \
      --data "page=Page$page&content=$page&isnew=1&mimetype=text/plain") || true
    if [[ $answer == *"\"Page$page\""* ]]; then
      echo "Page$page ${answer##* }" >>"$work/acknowledged"
    else
      echo "Page$page" >>"$work/failed"
    fi
    sleep 0.01
  done
}

stop_writing() {
  touch "$work/enough"
  [[ -z $writer ]] || wait "$writer" || true
  writer=""
}

writes() { wc -l <"$work/acknowledged"; }

has_written() { (($(writes) >= $1)); }

await_writes() { await has_written $(($(writes) + 20)); }

# Prints what the moves have cost so far, and fails if a request has failed or an acknowledged page is missing.
account() {
  local acknowledged lost
  acknowledged=$(cut -d ' ' -f 1 "$work/acknowledged" | sort)
  lost=$(comm -23 <(echo "$acknowledged") <(get /wcontent | grep -oE 'Page[0-9]+' | sort -u) | wc -l)
  echo "pause:               $(on ie-1 --json move status "$host" | grep -oE '"pause_ms": *[0-9]+' | tr -dc 0-9) ms"
  echo "slowest answer:      $(LC_ALL=C awk '$2 > most { most = $2 } END { printf "%d", most * 1000 }' "$work/acknowledged") ms"
  echo "requests failed:     $(wc -l <"$work/failed")"
  echo "writes acknowledged: $(wc -l <<<"$acknowledged")"
  echo "writes lost:         $lost"
  ((lost == 0)) && [[ ! -s $work/failed ]]
}

is_probing() { on ie-1 --json move status "$host" | grep -qE '"phase": *"probing"'; }

# Apps outlive their agents, so the instance is deleted while the agents still run.
clean_up() {
  local status=$?
  ((status == 0)) || tail -n 20 "$work"/*/agent.log >&2 || true
  stop_writing
  if ((${#agents[@]} > 0)); then
    on ie-1 move abort "$host" >/dev/null 2>&1 || true
    on ie-1 move follow "$host" >/dev/null 2>&1 || true
    on ie-1 instance delete "$host" >/dev/null 2>&1 || true
    kill "${agents[@]}" 2>/dev/null || true
    wait
  fi
  # The edges end when their sockets are removed.
  rm -rf "$work"
  exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# Takes the box, its region, the first of its three ports, and its app's soak.
start_box() {
  local user=""
  # fossil jails itself when it runs as root.
  ((EUID != 0)) || user="user: nobody"
  mkdir "$work/$1"
  cat >"$work/$1/rehome.yaml" <<END
box: $1
region: $2
data_dir: data
key_file: ../key.txt
store: file://$work/store
apps:
  fossil:
    command: [$(command -v fossil), server, wiki.fossil, --port, "127.0.0.1:{port}"]
    port: $(($3 + 2))
    env: {HOME: "{dir}"}
    health:
      command: [/bin/sh, -c, "test ! -e $work/$1/sick && curl -sf --noproxy '*' http://127.0.0.1:{port}/home"]
      soak: $4
    version: [$(command -v fossil), version]
    $user
plugins:
  edge:
    library: edge
    config: {listen: "127.0.0.1:$3", peer_listen: "127.0.0.1:$(($3 + 1))"}
hooks:
  route: edge
END
  "$rehome" --config "$work/$1/rehome.yaml" store create >/dev/null
  setsid "$rehome" --config "$work/$1/rehome.yaml" agent >"$work/$1/agent.log" 2>&1 </dev/null &
  agents+=($!)
  await grep -q "is ready" "$work/$1/agent.log"
}

chmod 755 "$work"
edge_port=$(free_ports)

step "Two boxes that share a store and a key"
"$rehome" keygen "$work/key.txt" >/dev/null
start_box ie-1 ie "$edge_port" 1m
start_box uk-1 uk $((edge_port + 3)) 0s
shown ie-1 box list

step "A fossil repository on ie-1, and a client that keeps adding wiki pages through ie-1's edge"
mkdir "$work/site"
password=$(head -c 12 /dev/urandom | od -An -tx1 | tr -dc 0-9a-f)
{
  fossil init --admin-user demo "$work/site/wiki.fossil"
  fossil rebuild --wal "$work/site/wiki.fossil"
  fossil user password demo "$password" -R "$work/site/wiki.fossil"
} >/dev/null
shown ie-1 instance create "$host" --app fossil --from "$work/site" | sed -n 1p
await get /login --data "u=demo&p=$password" --cookie-jar "$work/cookies"
touch "$work/acknowledged" "$work/failed"
write &
writer=$!
await_writes

step "A live move"
shown ie-1 move run "$host" --to uk-1
await_writes
echo
account
echo "ie-1 has parked its copy: $(cd "$work" && echo ie-1/data/parked/*/*/data)"

step "A move back, in which the app takes writes on ie-1 and then fails its health check"
shown ie-1 move start "$host" --to ie-1 | sed -n 1,2p
await is_probing
await_writes
touch "$work/ie-1/sick"
shown ie-1 move follow "$host" || (($? == 4))
await_writes
stop_writing
echo
account
echo "uk-1 serves again, with the writes that ie-1 took meanwhile."
on uk-1 instance stop "$host" >/dev/null
fossil test-integrity -R "$work/uk-1/data/instances/$host/data/wiki.fossil" 2>&1 | tr '\r' '\n' | tail -n 2

step "The content arrived, no request failed, and no write was lost."
