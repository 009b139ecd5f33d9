# A box that hosts many tenants of two apps, keeps its region's data in its region, and serves the console.

box: no-1
region: no
data_dir: /var/lib/rehome
key_file: key.txt # beside this file
store: file:///mnt/control/rehome # records and reports: the same for every box
data_store: file:///mnt/bulk-no/rehome # this region's bulk data

# Keys that begin with x- are yours, for anchors.
x-tenant: &tenant
  user: per-instance # no tenant can read another's files
  limits: {memory: 512MiB, cpu: 0.5, processes: 200}
  dir: /srv/tenants/{host}
  env: {PORT: "{port}", PUBLIC_URL: "https://{host}"} # must agree between boxes
  health: {http: /healthz, timeout: 1m}
  exclude: [cache, "*.log"] # stays behind
  regions: [no, ie]

apps:
  shop:
    <<: *tenant
    command: [/usr/bin/shop, serve]
    version: [/usr/bin/shop, --version]
    port: 20000-20999 # one for each instance
    box_env: {THUMBNAILS: /mnt/fast} # may differ between boxes
    databases: ["db/*.sqlite3"] # an uploaded SQLite file moves as plain bytes
    max_bytes: 200GiB
  wiki:
    <<: *tenant
    command: [/usr/bin/wiki, --data, "{dir}"]
    port: 21000-21999
    outside: [/usr/share/wiki/*.db] # reference data that it opens, and that every box has
    integrity: full
    stop_timeout: 30s

moves:
  modes: [offline]
  max_moves: 4
  reserve: 2GiB

console:
  listen: "127.0.0.1:7070"
  tls: {certificate_file: tls/console.crt, key_file: tls/console.key}

# Scripts get their arguments as JSON on standard input. Exit 0 is ok, 75 is wait, anything else is fail.
hooks:
  route.pause: {exec: [hooks/route, pause]}
  route.point: {exec: [hooks/route, point]}
  route.resume: {exec: [hooks/route, resume]}
  page: {exec: [hooks/page-oncall], timeout: 10s}
