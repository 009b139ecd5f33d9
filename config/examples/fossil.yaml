# The least that moves an app: one Fossil repository, and a directory that every box mounts.
# The other box has the same file with its own `box` and `region`.
#
#   rehome instance create code.example.com --app fossil --from DIRECTORY_WITH_repo.fossil
#   rehome move run code.example.com --to uk

box: ie-1
region: ie
data_dir: /var/lib/rehome
key_file: /etc/rehome/key.txt # from `rehome keygen`, the same on every box
store: file:///mnt/shared/rehome

apps:
  fossil:
    # It runs in the instance's directory, with no shell.
    command: [/usr/bin/fossil, server, repo.fossil, --port, "127.0.0.1:{port}"]
    port: 8081
    user: fossil
    env: {FOSSIL_HOME: "{dir}"}
    health: {http: /login}
    version: [/usr/bin/fossil, version] # both boxes must print the same
