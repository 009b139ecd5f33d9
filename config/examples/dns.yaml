# A box whose instances are found through DNS. When an instance starts to serve here after a move,
# dns-point.sh points its name at this box. Nothing holds requests back: clients fail until their TTL runs out.

box: ie-1
region: ie
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt
store: file:///mnt/shared/rehome

apps:
  shop:
    command: [/usr/bin/shop, --listen, "0.0.0.0:{port}"]
    port: 8081 # the same on every box, as an address record names no port
    user: shop
    health: {http: /healthz}

hooks:
  route.point:
    # This box's address, the zone, the TSIG key's file, and the zone's primary server and its port.
    exec: [./dns-point.sh, 192.0.2.1, example.com, /etc/rehome/dns.key, 192.0.2.53, "53"]
    timeout: 20s
