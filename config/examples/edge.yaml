# A box whose edge takes every host from Caddy or nginx on the same machine. Requests wait there while an instance
# moves, and then follow it. Each box has the same file, with its own `box` and `peer_address`. See docs/edge.md.

box: ie-1
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt
store: file:///mnt/shared/rehome

apps:
  shop:
    command: [/usr/bin/shop, --listen, "127.0.0.1:{port}"]
    port: 20000-20999
    user: shop
    health: {http: /healthz}

plugins:
  edge:
    library: edge
    config:
      listen: "127.0.0.1:8000"
      peer_listen: "0.0.0.0:8443"
      peer_address: "ie-1.example.com:8443"

hooks:
  route: edge
