# A box behind the HAProxy of haproxy.cfg. Requests wait there while an instance moves, and none fails.
# The other box has the same file with its own `box` and `region`. docs/routing.md has the steps.

box: ie-1
region: ie
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt
store: file:///mnt/shared/rehome

apps:
  shop:
    command: [/usr/bin/shop, --listen, "0.0.0.0:{port}"] # HAProxy and this box's own probe both reach it
    port: 20000-20999
    user: shop
    health: {http: /healthz}

plugins:
  router:
    library: router-haproxy
    config:
      # Each HAProxy's REHOME_ADMIN. Whoever can connect there controls it: keep it on a private network.
      admin: ["10.0.0.10:9999"]
      boxes: {ie-1: 10.0.0.1, uk-1: 10.0.0.2} # as HAProxy reaches them
      drain: 5s # how long a pause waits for the requests in flight

hooks:
  route: router
