"""`rehome migrate`, between two machines with real systemd and sshd."""
import concurrent.futures
import shutil
import time
from pathlib import Path

import pytest

from guide import KINDS, install_shop, orders
from harness import PATIENCE, until
from over_ssh import NEW, Wiki, joined_by_ssh

REHOMES_OWN = "/etc/rehome /opt/rehome /usr/local/bin/rehome /var/lib/rehome-store " \
              "/etc/systemd/system/rehome* /etc/systemd/system/*.d/rehome.conf"


def traces_on(machine):
    files = machine.run(f"ls -d {REHOMES_OWN}; grep -h rehome /root/.ssh/authorized_keys", status=None).stdout
    return files.split() + [
        name for name in machine.run("cat /proc/[0-9]*/comm", status=None).stdout.split() if "rehome" in name]


def cannot_start(machine, unit):
    machine.run(f"systemctl start {unit}", status=None)
    return machine.show(unit, "MainPID") == "0"


def test_one_command_fails_no_request_and_the_new_machine_needs_nothing_of_the_old(bare_site):
    wiki = Wiki(bare_site)
    old, new = wiki.old, wiki.new
    new.run("rm /usr/lib/*/libyaml-cpp.so*; ldconfig")
    wiki.start_writing()
    plan = wiki.migrate("--dry-run").stdout
    assert "create the user wiki" in plan and "/etc/default/wiki" in plan and "copy /srv/wiki while" in plan
    assert "--yes" in wiki.migrate("", status=3).stderr
    assert traces_on(old) == traces_on(new) == []

    done = wiki.migrate()
    assert "[2/4] Pausing the app" in done.stderr and "wiki.service runs on new-1" in done.stdout
    assert "warm-cache" not in done.stdout + done.stderr and "rehome prune" not in done.stdout
    wiki.await_writes()
    assert "old-1 last forwarded a connection" in old.run("rehome migrate --status").stdout
    assert new.run("stat -c '%U %G %a' /etc/default/wiki").stdout == "root wiki 640\n"
    assert new.run("ss -Hltn | grep -v 127.0.0.1 | grep -v ':22 '", status=None).stdout == ""
    wiki.stop_writing()
    assert (wiki.lines("failed"), wiki.lost_on(new)) == ([], set())

    old.reboot()
    assert cannot_start(old, "wiki") and wiki.lost_on(old) == set()
    old.power_off()
    new.reboot(cut=True)
    assert wiki.lost_on(new) == set()
    new.run("rehome migrate --finish --yes")
    until(lambda: traces_on(new) == [])
    new.reboot()
    assert wiki.lost_on(new) == set()


def test_a_rollback_and_the_way_back_fail_no_request_and_finishing_leaves_nothing_but_parked_data(bare_site):
    wiki = Wiki(bare_site)
    old, new = wiki.old, wiki.new
    wiki.start_writing()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        command = pool.submit(wiki.migrate, status=4)
        until(lambda: wiki.state() == "probing" or command.done() and command.result())
        wiki.await_writes(3)
        new.run("rehome move abort wiki")
        assert "was rolled back" in command.result().stdout
    wiki.await_writes()
    wiki.migrate()
    wiki.await_writes()
    old.run("rehome migrate --back")
    wiki.await_writes()
    assert wiki.record()["holder"] == "old-1"
    wiki.migrate()
    wiki.await_writes()
    wiki.stop_writing()
    assert (wiki.lines("failed"), wiki.lost_on(new)) == ([], set())

    pid = new.show("wiki", "MainPID")
    old.run("rehome migrate --finish --yes")
    until(lambda: traces_on(old) == traces_on(new) == [])
    assert new.show("wiki", "MainPID") == pid and cannot_start(old, "wiki")
    assert list(old.path("/srv").glob(".rehome/parked/wiki/*/*/wiki.fossil"))


STAGES = {
    "installing": lambda wiki: wiki.new.path("/etc/rehome/migration.json").exists(),
    "configuring": lambda wiki: wiki.new.path("/etc/rehome/rehome.yaml").exists(),
    "adopting": lambda wiki: wiki.record()["holder"],
    "preparing": lambda wiki: wiki.record()["history"],
    "stopping": lambda wiki: len(wiki.record()["history"]) > 1,
    "landing": lambda wiki: wiki.record()["holder"] == "new-1",
    "probing": lambda wiki: wiki.state() == "probing",
}


@pytest.mark.parametrize("stage", STAGES)
def test_the_same_command_carries_on_after_ssh_is_cut(bare_site, stage, record_property):
    wiki = Wiki(bare_site)
    wiki.start_writing()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        command, deadline = pool.submit(wiki.migrate, status=None), time.monotonic() + PATIENCE
        while not STAGES[stage](wiki):
            assert time.monotonic() < deadline and not command.done(), command.result()
            time.sleep(0.002)
        wiki.new.run(
            "ip link set eth0 down; systemctl kill --signal=KILL ssh; sleep 2; systemctl restart ssh;"
            "ip link set eth0 up")
    until(lambda: wiki.migrate(status=None).returncode == 0)
    wiki.await_writes()
    wiki.stop_writing()
    assert (wiki.record()["holder"], wiki.lost_on(wiki.new)) == ("new-1", set())
    # A request that is inside the tunnel when it is cut has no answer.
    assert len(wiki.lines("failed")) <= (stage in ("landing", "probing"))
    record_property("figure",
                    f"SSH cut while {stage}: {len(wiki.lines('failed'))} failed requests, no write lost")


def test_what_the_new_machine_lacks_blocks_the_plan_and_a_failed_start_comes_back(bare_site):
    wiki = Wiki(bare_site)
    old, new = wiki.old, wiki.new
    old.write("/etc/cron.d/wiki", "0 3 * * * root cp /srv/wiki/wiki.fossil /var/backups\n")
    new.write("/etc/default/wiki", "FOSSIL_HOME=/srv/wiki\nOTHER=1\n")
    new.run("mv /usr/bin/fossil /root")
    plan = wiki.migrate(status=3).stdout
    assert "install the package fossil" in plan and "/etc/cron.d/wiki" in plan
    assert "/etc/default/wiki differs" in plan
    new.run("cp /root/fossil /usr/bin; echo >>/usr/bin/fossil")
    assert "--allow-upgrade" in wiki.migrate(status=3).stdout
    new.write("/usr/local/bin/uname", "#!/bin/sh\necho riscv64\n")
    new.run("mv /root/fossil /usr/bin; chmod +x /usr/local/bin/uname")
    assert "has the architecture riscv64" in wiki.migrate(status=3).stdout
    assert traces_on(old) == traces_on(new) == []

    new.run("rm /usr/local/bin/uname; touch /etc/wiki-is-broken")
    wiki.start_writing()
    assert "the file /etc/default/wiki differs" in wiki.migrate(status=4).stderr
    wiki.await_writes()
    old.run("rehome migrate --finish --yes")
    wiki.stop_writing()
    assert (wiki.lines("failed"), wiki.lost_on(old)) == ([], set())
    old.reboot()
    assert wiki.lost_on(old) == set()


TIMER = {"shop-tidy.timer": "[Timer]\nOnActiveSec=1h\n[Install]\nWantedBy=timers.target\n",
         "shop-tidy.service": "[Service]\nType=oneshot\nExecStart=/usr/bin/touch /var/lib/shop/tidied\n"}


def start_shop(machine, kind):
    install_shop(machine, kind, 901)
    for name, content in TIMER.items():
        machine.write(f"/etc/systemd/system/{name}", content)
    machine.run(
        "systemctl daemon-reload; systemctl --quiet enable --now shop-tidy.timer; systemctl start shop")
    assert until(lambda: orders(machine, 1)) == [1]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_unit_is_migrated_with_its_socket_and_its_timer(bare_site, kind):
    old, new = joined_by_ssh(bare_site)
    start_shop(old, kind)
    old.run(f"rehome migrate shop --to {NEW} --yes")
    assert orders(old, 2) == orders(new) == [1, 2]
    for machine in (old, new):
        machine.reboot()
    assert until(lambda: orders(old)) == [1, 2]
    assert [machine.show("shop-tidy.timer", "ActiveState")
            for machine in (old, new)] == ["inactive", "active"]
    assert cannot_start(old, "shop")
    old.run("rehome migrate --back")
    assert orders(old, 3) == [1, 2, 3]
    assert [machine.show("shop-tidy.timer", "ActiveState")
            for machine in (old, new)] == ["active", "inactive"]


def test_a_box_is_added_and_takes_a_service_and_then_the_store_and_the_service_is_released(bare_site):
    old, new = joined_by_ssh(bare_site)
    start_shop(old, "state-directory")
    install_shop(new, "state-directory", 902)
    for name, content in TIMER.items():
        new.write(f"/etc/systemd/system/{name}", content + "# another\n")
    old.run("rehome init --store /srv/rehome; systemctl --quiet enable --now rehome-agent")
    pid = old.show("shop", "MainPID")
    assert old.rehome("instance adopt shop.example.com --unit shop.service")["port"] == 8081
    assert "warning" not in old.run("rehome check").stdout and old.show("shop", "MainPID") == pid

    assert "authorized_keys" in old.run(f"rehome box add {NEW} --dry-run").stdout and traces_on(new) == []
    assert old.rehome(f"box add {NEW} --yes")["ok"]
    assert "nothing has to change" in old.run(f"rehome box add {NEW}").stderr
    key = "-i /etc/rehome/ssh/key -o UserKnownHostsFile=/etc/rehome/ssh/known_hosts"
    assert "uid=" not in new.run(f"ssh {key} root@10.99.0.1 id").stdout
    assert "the unit shop-tidy.timer differs" in old.run("rehome move run shop.example.com --to new-1").stderr

    old.run(f"rehome store move ssh://{NEW}/srv/moved")
    old.power_off()
    pid = new.show("shop", "MainPID")
    assert " info: " not in new.run("rehome instance release shop.example.com").stderr
    assert new.rehome("instance list") == [] and new.show("shop", "MainPID") == pid
    assert new.run("ls /etc/rehome/rehome.yaml.d/* /etc/systemd/system/*.d/rehome.conf",
                   status=None).stdout == ""
    new.reboot()
    assert until(lambda: orders(new, 2)) == [1, 2]


def test_a_stored_migration_is_known_for_what_it_is(bare_site):
    old, _ = joined_by_ssh(bare_site)
    shutil.unpack_archive(Path(__file__).parents[1] / "samples/migration/begun.tar.xz", old.path("/"))
    refusal = old.run(f"rehome migrate other.service --to {NEW}", status=3).stderr
    assert f"in the migration of wiki.service to {NEW}" in refusal


def test_a_service_that_stayed_home_is_never_given_up_and_can_be_migrated_again(bare_site):
    wiki = Wiki(bare_site)
    old, new = wiki.old, wiki.new
    wiki.start_writing()
    new.run("touch /etc/wiki-is-broken")
    wiki.migrate(status=4)
    assert "began with the directory /srv/wiki" in wiki.migrate("--dir /srv/other", status=3).stderr
    old.run("rehome migrate --finish --yes")

    new.write("/usr/local/bin/systemctl", '#!/bin/sh\n[ "$2" != enable ] && exec /usr/bin/systemctl "$@"\n')
    new.run("chmod +x /usr/local/bin/systemctl; rm /etc/wiki-is-broken")
    assert "--finish" in wiki.migrate(status=1).stderr
    assert "ordinary service on old-1" in old.run("rehome migrate --finish --yes").stdout
    wiki.await_writes()

    new.run("rm /usr/local/bin/systemctl")
    wiki.migrate()
    old.run("rehome migrate --back")
    new.power_off()
    assert "out of reach" in old.run("rehome migrate --finish --yes").stderr
    until(lambda: traces_on(old) == [])
    wiki.await_writes()
    wiki.stop_writing()
    old.reboot()
    assert (wiki.lines("failed"), wiki.lost_on(old)) == ([], set())
    new.boot().run("rehome migrate --finish --yes")
    assert cannot_start(new, "wiki")


def test_data_outside_a_taken_port_a_small_disk_and_a_strict_ssh_server_block_the_plan(bare_site):
    wiki = Wiki(bare_site)
    old, new = wiki.old, wiki.new
    old.run("""mkdir /srv/uploads /srv/accounts; touch /srv/uploads/photo
        python3 -c 'import sqlite3; sqlite3.connect("/srv/accounts/users.db").execute("CREATE TABLE t(n)")'
        printf 'UPLOADS=/srv/uploads\\nUSERS=/srv/accounts/users.db\\n' >>/etc/default/wiki
        systemctl restart wiki""")
    new.run("systemd-run --unit=other python3 -m http.server --bind 127.0.0.1 8081")
    new.write("/etc/ssh/sshd_config.d/strict.conf", "AllowTcpForwarding no\n")
    new.run("mkdir -p /srv/wiki; mount -t tmpfs -o size=4k small /srv/wiki")
    until(lambda: new.run("curl -s 127.0.0.1:8081", status=None).returncode == 0)
    plan = wiki.migrate("--dir /srv/wiki --yes", status=3).stdout
    for blocker in ("--outside /srv/uploads", "--outside /srv/accounts/users.db", "listens on port 8081",
                    "AllowTcpForwarding", "free for /srv/wiki"):
        assert blocker in plan
    assert traces_on(old) == traces_on(new) == []
    new.run("systemctl stop other; rm /etc/ssh/sshd_config.d/strict.conf; umount /srv/wiki; rmdir /srv/wiki")
    wiki.migrate("--dir /srv/wiki --outside /srv/uploads /srv/accounts --yes")
    assert wiki.record()["holder"] == "new-1"
