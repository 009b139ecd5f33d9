#!/usr/bin/env bash
# Moves a real `fossil server` between two local boxes while a client writes to it, then fails a move back so
# that it is rolled back, and counts the writes that were lost.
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

get() { curl --silent --fail --noproxy '*' --max-time 10 "http://127.0.0.1:$1$2" "${@:3}"; }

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

free_port() {
  local port
  while port=$((10000 + RANDOM % 10000)) && (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port"
}

# Makes one wiki page after another on whichever port answers, for five minutes at most.
write() {
  local page=0 port=$1 other=$2 end=$((SECONDS + 300))
  while [[ ! -e $work/enough ]] && ((SECONDS < end)); do
    page=$((page + 1))
    if get "$port" /wikiajax/save --cookie "$work/cookies" --referer "http://127.0.0.1:$port/" \
      --data "page=Page$page&content=$page&isnew=1&mimetype=text/plain" | grep -qF "\"Page$page\""; then
      echo "Page$page $port" >>"$work/acknowledged"
    else
      read -r port other <<<"$other $port"
    fi
    sleep 0.01
  done
}

stop_writing() {
  touch "$work/enough"
  [[ -z $writer ]] || wait "$writer" || true
  writer=""
}

writes_on() { grep -c " $1\$" "$work/acknowledged" || true; }

has_taken() { (($(writes_on "$1") >= $2)); }

await_writes_on() { await has_taken "$1" $(($(writes_on "$1") + 20)); }

# Prints what the last move cost, and fails if the server on that port lacks an acknowledged page.
account() {
  local acknowledged lost
  acknowledged=$(cut -d ' ' -f 1 "$work/acknowledged" | sort)
  lost=$(comm -23 <(echo "$acknowledged") <(get "$1" /wcontent | grep -oE 'Page[0-9]+' | sort -u) | wc -l)
  echo "pause:               $(on ie-1 --json move status "$host" | grep -oE '"pause_ms": *[0-9]+' | tr -dc 0-9) ms"
  echo "writes acknowledged: $(wc -l <<<"$acknowledged")"
  echo "writes lost:         $lost"
  ((lost == 0))
}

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
  rm -rf "$work"
  exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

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
    port: $3
    env: {HOME: "{dir}"}
    health:
      command: [/bin/sh, -c, "test ! -e $work/$1/sick && curl -sf --noproxy '*' http://127.0.0.1:{port}/home"]
      soak: $4
    version: [$(command -v fossil), version]
    $user
END
  "$rehome" --config "$work/$1/rehome.yaml" store create >/dev/null
  setsid "$rehome" --config "$work/$1/rehome.yaml" agent >"$work/$1/agent.log" 2>&1 </dev/null &
  agents+=($!)
  await grep -q "is ready" "$work/$1/agent.log"
}

chmod 755 "$work"
old_port=$(free_port)
while new_port=$(free_port) && ((new_port == old_port)); do :; done

step "Two boxes that share a store and a key"
"$rehome" keygen "$work/key.txt" >/dev/null
start_box ie-1 ie "$old_port" 1m
start_box uk-1 uk "$new_port" 0s
shown ie-1 box list

step "A fossil repository on ie-1, and a client that keeps adding wiki pages"
mkdir "$work/site"
password=$(head -c 12 /dev/urandom | od -An -tx1 | tr -dc 0-9a-f)
{
  fossil init --admin-user demo "$work/site/wiki.fossil"
  fossil rebuild --wal "$work/site/wiki.fossil"
  fossil user password demo "$password" -R "$work/site/wiki.fossil"
} >/dev/null
shown ie-1 instance create "$host" --app fossil --from "$work/site" | sed -n 1p
await get "$old_port" /login --data "u=demo&p=$password" --cookie-jar "$work/cookies"
touch "$work/acknowledged"
write "$old_port" "$new_port" &
writer=$!
await_writes_on "$old_port"

step "A live move"
shown ie-1 move run "$host" --to uk-1
await_writes_on "$new_port"
echo
account "$new_port"
echo "ie-1 has parked its copy: $(cd "$work" && echo ie-1/data/parked/*/*/data)"

step "A move back, in which the app takes writes on ie-1 and then fails its health check"
before=$(writes_on "$old_port")
shown ie-1 move start "$host" --to ie-1 | sed -n 1,2p
await_writes_on "$old_port"
touch "$work/ie-1/sick"
shown ie-1 move follow "$host" || (($? == 4))
await_writes_on "$new_port"
stop_writing
echo
account "$new_port"
echo "uk-1 serves again, with the $(($(writes_on "$old_port") - before)) writes that ie-1 took meanwhile."
on uk-1 instance stop "$host" >/dev/null
fossil test-integrity -R "$work/uk-1/data/instances/$host/data/wiki.fossil" 2>&1 | tr '\r' '\n' | tail -n 2

step "The content arrived, and no write was lost."
