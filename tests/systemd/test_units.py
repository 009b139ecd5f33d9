"""The guide for an existing service, with each kind of unit; and the units of the package."""
import pytest

from guide import HOST, KINDS, UNIT, Guide, command, orders
from harness import until

MODES = pytest.mark.parametrize("mode", ["", "--offline"], ids=["live", "offline"])


@MODES
@pytest.mark.parametrize("kind", KINDS)
def test_a_service_moves_there_and_back_and_only_its_holder_starts_it_at_boot(site, kind, mode):
    guide = Guide(site, kind)
    assert "can move from old-1 to new-1" in guide.old.run(f"{command('--dry-run')} {mode}").stdout
    assert guide.move("run", f"--to new-1 {mode}")["last"]["outcome"] == "done"
    guide.assert_only(guide.new, [1])
    for machine in guide.both:
        machine.reboot()
    guide.assert_only(guide.new, [1, 2])
    assert guide.move("run", f"--to old-1 {mode}")["last"]["outcome"] == "done"
    guide.assert_only(guide.old, [1, 2, 3])


@pytest.mark.parametrize("kind", KINDS)
def test_exec_and_logs_reach_a_service(site, kind):
    guide = Guide(site, kind)
    old, run = guide.old, f"rehome instance exec {HOST} --"
    old.write("/etc/shop.env", "FROM_FILE='c d'\n")
    old.write(f"{UNIT}.d/more.conf",
              '[Service]\nEnvironment="FROM_UNIT=a \\"b\\"" PLAIN=1\nEnvironmentFile=/etc/shop.env\n')
    old.run("systemctl daemon-reload; systemctl restart shop.service")
    until(lambda: orders(old))
    uid = old.run(f"stat -c %u /proc/{old.show('shop.service', 'MainPID')}").stdout.strip()
    look = f"""{run} sh -c 'echo $(id -u) $FROM_UNIT $PLAIN $FROM_FILE $LISTEN_FDS; ls shop.db'"""
    assert old.run(look).stdout == f'{uid} a "b" 1 c d\nshop.db\n'
    assert "Started shop.service" in old.run(f"rehome logs {HOST} -n 5").stdout
    old.run(f"rehome instance stop {HOST}")
    stopped = old.run(look, status=None)
    if kind == "dynamic-user":
        assert "no user until it is started" in stopped.stderr
    else:
        assert stopped.stdout == f'{uid} a "b" 1 c d\nshop.db\n'


@pytest.mark.parametrize("kind", KINDS)
def test_a_service_that_its_installation_has_started_on_the_target_makes_way(site, kind):
    guide = Guide(site, kind, runs_on_new=True)
    assert guide.move("run", "--to new-1 --dry-run")["ok"]
    assert guide.move("run", "--to new-1")["last"]["outcome"] == "done"
    guide.assert_only(guide.new, [1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_service_that_falls_sick_on_the_target_comes_back_with_its_writes(site, kind):
    guide = Guide(site, kind)
    guide.configure(guide.new, "/healthz}", "/healthz, soak: 1h}")
    guide.move("start", "--to new-1")
    guide.await_state("probing")
    until(lambda: orders(guide.new) == [1])
    assert orders(guide.new, 2) == [1, 2]
    guide.new.write("/etc/shop-is-sick", "")
    guide.await_state("none")
    assert guide.move("status")["last"]["outcome"] == "rolled_back"
    guide.assert_only(guide.old, [1, 2])
    assert guide.old.run("cat /var/lib/shop/receipt-2").stdout == "paid"


@MODES
def test_clients_at_both_sockets_start_no_second_copy_and_do_not_keep_the_service_down(site, mode):
    guide = Guide(site, "socket")
    for machine in guide.both:
        machine.run("systemd-run --unit=client sh -c 'while :; do curl -sm 1 127.0.0.1:8081; sleep .1; done'")
    for number, (holder, other) in enumerate([guide.both[::-1], guide.both], start=1):
        assert guide.move("run", f"--to {holder.name} {mode}")["last"]["outcome"] == "done"
        guide.assert_only(holder, list(range(1, number + 1)))
        assert not other.path("/var/lib/shop/shop.db").exists()
        assert holder.show("shop.socket", "ActiveState") == "active"


def test_a_socket_that_closed_long_before_the_move_is_opened_again(site):
    guide = Guide(site, "socket")
    until(lambda: orders(guide.new) is None and guide.new.show("shop.socket", "ActiveState") == "failed")
    # As when the start limit's interval has passed.
    guide.new.run("systemctl reset-failed shop.service")
    assert guide.move("run", "--to new-1")["last"]["outcome"] == "done"
    assert guide.new.show("shop.socket", "ActiveState") == "active"


def test_starts_that_the_guard_refused_do_not_keep_the_service_down(site):
    guide = Guide(site, "user")
    guide.new.write(f"{UNIT}.d/limit.conf", "[Unit]\nStartLimitIntervalSec=1h\n")
    guide.new.run("systemctl daemon-reload; for n in 1 2 3 4 5 6 7; do systemctl start shop || true; done")
    assert guide.move("run", "--to new-1")["last"]["outcome"] == "done"
    guide.assert_only(guide.new, [1])


def test_a_target_that_could_not_start_the_unit_is_refused_before_the_stop(site):
    guide = Guide(site, "user")
    pid = guide.old.show("shop.service", "MainPID")
    extra = f"{UNIT}.d/extra.conf"
    faults = [
        (f"mv {UNIT} /root", f"mv /root/shop.service {UNIT}", "systemd has no unit shop.service"),
        ("userdel shop", "useradd --system shop", "User=shop, and there is no such user"),
        (f"mv {UNIT} /root; ln -s /dev/null {UNIT}", f"mv /root/shop.service {UNIT}", "is masked"),
        *((f"printf '[Service]\\n{lines}\\n' >{extra}", f"rm {extra}", reason) for lines, reason in [
            ("Group=sales", "Group=sales, and there is no such group"),
            ("EnvironmentFile=/etc/default/shop", "/etc/default/shop, and there is no such file"),
            ("WorkingDirectory=/srv/shop", "/srv/shop, and there is no such directory"),
            ("ExecStart=\\nExecStart=/opt/shop", "/opt/shop, and there is no such program"),
            ("ExecStart=/bin/true", "systemd cannot load shop.service"),
        ])
    ]
    for cause, remedy, reason in faults:
        guide.new.run(f"{cause}; systemctl daemon-reload")
        assert reason in guide.old.run(command("--dry-run"), status=3).stdout
        check = guide.new.run("rehome check", status=None)
        assert check.returncode != 0 and reason in check.stdout + check.stderr
        for mode in ("", "--offline"):
            refused = guide.old.run(f"rehome move run {HOST} --to new-1 {mode}", status=None)
            assert refused.returncode != 0 and guide.old.show("shop.service", "MainPID") == pid
            if guide.move("status")["state"] != "none":
                guide.move("abort")
                guide.move("finish", "--wait")
        guide.new.run(f"{remedy}; systemctl daemon-reload")
    until(lambda: guide.move("run", "--to new-1 --dry-run", status=None)["ok"])
    assert guide.move("run", "--to new-1")["last"]["outcome"] == "done"


def test_the_agents_unit_reloads_and_restarts_and_leaves_its_apps_running(site):
    box = site.machine("one").boot()
    box.run("rehome init --box one --store file:///mnt/shared/rehome; systemctl enable --now rehome-agent")
    made = box.path("/etc/rehome/rehome.yaml").read_text()
    apps = "apps: {idle: {command: [sleep, infinity], user: nobody, health: {soak: 0s}}}\n"
    box.write("/etc/rehome/rehome.yaml", made[:made.index("\napps:") + 1] + apps)
    box.run("systemctl reload rehome-agent")
    until(lambda: "rewired from" in box.run("journalctl -u rehome-agent").stdout)
    box.run(f"rehome instance create {HOST} --app idle")

    def app():
        return box.run("pgrep -u nobody -x sleep", status=None).stdout

    pid = until(app)
    box.run("systemctl restart rehome-agent")
    agent = box.show("rehome-agent", "MainPID")
    box.run(f"kill -KILL {agent}")
    until(lambda: box.show("rehome-agent", "MainPID") not in (agent, "0")
          and box.show("rehome-agent", "SubState") == "running")
    assert app() == pid
    box.reboot()
    until(app)


def test_the_consoles_unit_serves_a_dry_run_and_a_move(site):
    guide = Guide(site, "user")
    old = guide.old
    old.run("echo 'console: {listen: \"127.0.0.1:7070\"}' >>/etc/rehome/rehome.yaml")
    old.run("systemctl enable --now rehome-console; rehome token create ops --role operator >/root/token")
    run = f"REHOME_TOKEN=$(cat /root/token) rehome --console http://127.0.0.1:7070 move run {HOST} --to new-1"
    assert "can move" in old.run(f"{run} --dry-run").stdout
    old.run(run)
    guide.assert_only(guide.new, [1])
