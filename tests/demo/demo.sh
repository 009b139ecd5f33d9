#!/usr/bin/env bash
# Moves a real `fossil server` from one local box to another, and shows that its content arrived.
# usage: demo.sh PATH/TO/rehome
set -euo pipefail

rehome=$(realpath "$1")
work=$(mktemp -d "${TMPDIR:-/tmp}/rehome-demo-XXXXXX")
host=wiki.example.com
agents=()
export USER=${USER:-demo} FOSSIL_HOME=$work

step() { printf '\n== %s\n' "$*"; }

on() { "$rehome" --config "$work/$1/rehome.yaml" "${@:2}"; }

shown() {
  printf '%s$ rehome %s\n' "$1" "${*:2}"
  on "$@"
}

get() { curl --silent --fail --noproxy '*' --max-time 10 "http://127.0.0.1:$1$2"; }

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

# Apps outlive their agents, so the instance is deleted while the agents still run.
clean_up() {
  local status=$?
  ((status == 0)) || tail -n 20 "$work"/*/agent.log >&2 || true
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
    health: {http: /timeline}
    version: [$(command -v fossil), version]
    $user
END
  setsid "$rehome" --config "$work/$1/rehome.yaml" agent >"$work/$1/agent.log" 2>&1 </dev/null &
  agents+=($!)
  await grep -q "is ready" "$work/$1/agent.log"
}

chmod 755 "$work"
old_port=$(free_port)
while new_port=$(free_port) && ((new_port == old_port)); do :; done

step "Two boxes that share a store and a key"
"$rehome" keygen "$work/key.txt" >/dev/null
start_box ie-1 ie "$old_port"
start_box uk-1 uk "$new_port"
shown ie-1 box list

step "A fossil repository with a wiki page, served on ie-1"
message="Written on ie-1 at $(date -u +%T), number $RANDOM"
mkdir "$work/site"
fossil init --admin-user demo "$work/site/wiki.fossil" >/dev/null
echo "$message" | fossil wiki create Hello --user demo -R "$work/site/wiki.fossil" >/dev/null
shown ie-1 instance create "$host" --app fossil --from "$work/site" >/dev/null
await get "$old_port" /timeline
echo "http://127.0.0.1:$old_port/wiki/Hello says: $(get "$old_port" /wiki/Hello | grep -oF "$message")"

step "The move"
shown ie-1 move stage "$host" --to uk-1
shown ie-1 move run "$host" --to uk-1 --offline

step "What arrived on uk-1"
arrived=$(get "$new_port" /wiki/Hello | grep -oF "$message")
echo "http://127.0.0.1:$new_port/wiki/Hello says: $arrived"
if get "$old_port" /timeline >/dev/null; then
  echo "demo: ie-1 still answers" >&2
  exit 1
fi
echo "ie-1 no longer answers, and has parked its copy: $(cd "$work" && echo ie-1/data/parked/*/*/data)"
on uk-1 instance stop "$host" >/dev/null
fossil test-integrity -R "$work/uk-1/data/instances/$host/data/wiki.fossil" | tr '\r' '\n' | tail -n 2

step "The content arrived."
