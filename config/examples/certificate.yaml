# Each move of a shop also carries its TLS certificate and key, which live outside its directory.
# Both boxes declare the item. docs/items.md has the rules.
box: ie-1
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt
store: file:///srv/rehome

apps:
  shop:
    command: [/usr/bin/shop, --listen, "127.0.0.1:{port}", --tls, "/etc/shop/tls/{host}.pem"]
    port: 20000-20999
    user: shop # certificate.sh gives the file its folder's group, which should be this user's

items:
  certificate:
    apps: [shop]
    seal: {exec: [./certificate.sh, seal, /etc/shop/tls], timeout: 10s}
    land: {exec: [./certificate.sh, land, /etc/shop/tls], timeout: 10s}
