# A service that systemd runs, with its data in /var/lib/shop. docs/adopting.md goes through it.
# The unit needs systemd-guard.conf as a drop-in, on every box.
#
#   rehome instance adopt shop.example.com --app shop
#   rehome move run shop.example.com --to new-1

box: old-1
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt
store: file:///mnt/shared/rehome

plugins:
  systemd:
    library: runtime-command
    config:
      # Each unit has its app's name. For a template unit with many instances, write "{app}@{host}.service".
      start: [systemctl, start, "{app}.service"]
      stop: [systemctl, stop, "{app}.service"]
      status: [systemctl, show, --property=MainPID, --value, "{app}.service"]
      guarded: [sh, -c, "systemctl show --property=ExecCondition {app}.service | grep -qF ' guard {host} '"]

apps:
  shop:
    runtime: systemd
    dir: /var/lib/shop
    port: 8081
    health: {http: /healthz}
