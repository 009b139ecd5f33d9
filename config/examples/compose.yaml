# A service that Docker Compose runs, from /srv/shop/compose.yaml, with its data in a bind mount:
#
#   services:
#     shop:
#       image: example/shop:1.4
#       restart: "no"  # Docker cannot ask the guard. The agent starts it at boot, and whenever it exits.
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
      guarded:
        - sh
        - -c
        - |
          config=$(docker compose --project-directory /srv/{app} config) || exit 1
          ! echo "$config" | grep -Eq '^ *restart: "?(always|unless-stopped|on-failure)'

apps:
  shop:
    runtime: compose
    dir: /srv/shop/data
    port: 8081
    health: {http: /healthz}
