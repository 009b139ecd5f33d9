# A service that Docker Compose runs, from /srv/shop/compose.yaml, with its data in a bind mount:
#
#   services:
#     shop:
#       image: example/shop:1.4
#       restart: "no"  # Docker cannot ask the guard. The agent starts it at boot, and whenever it exits.
#                      # Leave deploy.restart_policy out, too.
#       ports: ["127.0.0.1:8081:8080"]
#       volumes: ["/srv/shop/data:/data"]
#       env_file: [{path: /var/lib/rehome/run/shop.example.com/launch.env, required: false}]

box: old-1
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt
store: file:///mnt/shared/rehome

plugins:
  compose:
    library: runtime-command
    config:
      start: [docker, compose, --project-directory, "/srv/{app}", up, --detach]
      # A container that is gone cannot be started by mistake.
      stop: [docker, compose, --project-directory, "/srv/{app}", rm, --stop, --force]
      status:
        - sh
        - -c
        - |
          ids=$(docker compose --project-directory /srv/{app} ps --quiet) || exit 1
          [ -n "$ids" ] || exit 3
          exec docker inspect --format '{{.State.Pid}}' $ids
      logs: [docker, compose, --project-directory, "/srv/{app}", logs, --no-log-prefix, --tail, "{lines}"]
      exec: [docker, compose, --project-directory, "/srv/{app}", exec, "{app}"]
      # The images must be here before a move stops the app on its source.
      startable:
        - sh
        - -c
        - |
          images=$(docker compose --project-directory /srv/{app} config --images) || exit 1
          docker image inspect $images >/dev/null
      guarded:
        - sh
        - -c
        - |
          config=$(docker compose --project-directory /srv/{app} config) || exit 1
          count() { echo "$config" | grep -Ec "^ *$1"; }
          [ "$(count 'restart: .?(always|unless-stopped|on-failure|any)')" = 0 ] || exit 1
          # deploy.restart_policy overrides `restart`, and restarts unless its condition is none.
          [ "$(count 'restart_policy:')" = "$(count 'condition: .?none')" ] || exit 1
          # A container keeps the policy that it was created with, or that `docker update` gave it.
          ids=$(docker compose --project-directory /srv/{app} ps --all --quiet) || exit 1
          [ -n "$ids" ] || exit 0
          policies=$(docker inspect --format '{{.HostConfig.RestartPolicy.Name}}' $ids) || exit 1
          ! echo "$policies" | grep -Evxq 'no|'

apps:
  shop:
    runtime: compose
    dir: /srv/shop/data
    port: 8081
    health: {http: /healthz}
