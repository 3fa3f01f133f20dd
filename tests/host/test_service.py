"""Services, keyrings and uninstalling. Scripts stand in for the system's service managers."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.daemons import PASSPHRASE, UNICLIP, Device
from tests.support.displays import require, wait_for
from uniclip_actors.hosts.keystores import SystemdCredentials
from uniclip_actors.hosts.services import ServiceError, service_for
from uniclip_actors.runtime.folders import Folders

NO_PASSPHRASE = {"UNICLIP_PASSPHRASE": None}
RECORD = 'echo "${0##*/} $*" >> "${0%/*}/calls"\n'
SYSTEMCTL = f"""{RECORD}
if [ "$2" = start ]; then
    command=$(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/$3")
    env -i HOME="$HOME" setsid sh -c "exec $command" < /dev/null > /dev/null 2>&1 &
fi
"""


def scripted(folder, **programs):
    """Gives a PATH on which the programs are these scripts."""
    folder.mkdir(exist_ok=True)
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


class StockDevice(Device):
    """Runs with no `--home`, so on the platform's folders and a keyring."""

    def __init__(self, home, keyring):
        super().__init__(home, "desk")
        self.socket = home / ".local/share/uniclip/default.socket"
        self.environ |= {
            "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
            "PYTHONPATH": str(Path(__file__).parent),
            "TEST_KEYRING": str(keyring),
        }

    def command(self, *arguments):
        return [*UNICLIP, *arguments]


def test_a_service_unlocks_by_itself_with_a_device_key_that_the_user_chose(devices, tmp_path):
    device = devices.alone()
    device.environ["PATH"] = scripted(tmp_path / "bin", systemctl=SYSTEMCTL, loginctl=RECORD)
    device.run("copy", "kept")
    keys = device.folders.beside_profile("file-keys")
    assert "--device-key" in device.fails("service", "install")
    device.fails("service", "install", "--device-key", "file", env={"UNICLIP_PASSPHRASE": "wrong"})
    assert list(keys.glob("*")) == []

    assert device.json("service", "install", "--device-key", "file") == {"unlocks_itself": True}
    (key,) = keys.iterdir()
    assert key.stat().st_mode & 0o777 == 0o600
    assert PASSPHRASE.encode() not in key.read_bytes()
    device.kill()
    assert device.run("paste", env=NO_PASSPHRASE) == b"kept"
    calls = (tmp_path / "bin/calls").read_text()
    assert calls.count("--user start") == 2
    assert "--user enable" in calls and "enable-linger" in calls

    device.run("service", "uninstall")
    assert list(device.home.rglob("*.service")) == [] and not keys.exists()
    assert "locked" in device.fails("paste", env=NO_PASSPHRASE)


def test_a_refused_service_says_why_and_leaves_no_key_behind(devices, tmp_path):
    device = devices.alone()
    refuse = "echo 'Failed to connect to bus' >&2; exit 1"
    device.environ["PATH"] = scripted(tmp_path / "bin", systemctl=refuse)
    assert "Failed to connect to bus" in device.fails("service", "install", "--device-key", "file")
    assert not device.folders.beside_profile("file-keys").exists()
    assert device.json("status")["locked"] is False


def test_the_keyring_unlocks_once_it_opens_and_uninstall_removes_everything(devices, tmp_path):
    keyring, closed = tmp_path / "keyring", tmp_path / "closed"
    keyring.mkdir()
    device = StockDevice(tmp_path / "user", keyring)
    devices.callback(device.close)
    device.start().init().run("copy", "kept")
    wait_for(lambda: any(entry.read_text() for entry in keyring.iterdir()))
    device.run("stop")
    keyring.rename(closed)
    assert "locked" in device.fails("paste", env=NO_PASSPHRASE)
    closed.rename(keyring)
    assert wait_for(device.paste) == b"kept"

    device.run("uninstall", "--yes", "--keep-data")
    assert list(keyring.iterdir()) == []
    assert device.paste() == b"kept"

    device.run("uninstall", "--yes")
    assert device.pid is None
    assert list(keyring.iterdir()) == []
    assert [path for path in device.home.rglob("*") if not path.is_dir()] == []


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """A home whose name means something to a shell, to a unit file and to XML."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    managers = dict.fromkeys(("systemctl", "launchctl", "reg"), RECORD)
    monkeypatch.setenv("PATH", scripted(tmp_path / "bin", **managers))
    return Folders(Path('/a b/%h $USER "<é>"\nUser=root'))


def test_a_systemd_unit_expands_nothing_in_a_path(awkward):
    service = service_for(awkward, "linux")
    service.install()
    (line,) = (line for line in service.path.read_text().splitlines() if "--home" in line)
    assert line.endswith(r'"/a b/%%h $$USER \x22<\xc3\xa9>\x22\x0aUser=root" "daemon"')


def test_a_unit_is_found_and_finds_its_keyring_with_variables_that_only_the_shell_has(
    awkward, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "vault.Keyring")
    service_for(awkward, "linux").install()
    (unit,) = (tmp_path / "elsewhere/systemd/user").iterdir()
    assert f"--user enable {unit}\n" in (tmp_path / "bin/calls").read_text()
    assert 'Environment="PYTHON_KEYRING_BACKEND=vault.Keyring"' in unit.read_text()


def test_a_launch_agent_is_written_loaded_and_removed(awkward, tmp_path):
    service = service_for(awkward, "darwin")
    service.install()
    agent = plistlib.loads(service.path.read_bytes())
    assert agent["ProgramArguments"][0] == sys.executable
    assert agent["ProgramArguments"][-3:] == ["--home", str(awkward.home), "daemon"]
    assert f"bootstrap gui/{os.getuid()} {service.path}" in (tmp_path / "bin/calls").read_text()
    service.uninstall()
    assert not service.path.exists()


def test_windows_starts_the_daemon_at_sign_in_with_no_window(awkward, tmp_path):
    service_for(Folders(Path("/a b")), "win32").install()
    expected = 'pythonw.exe -P -m uniclip_actors --home "/a b" start /f\n'
    assert (tmp_path / "bin/calls").read_text().endswith(expected)


def test_a_command_too_long_for_windows_to_run_is_refused(awkward):
    with pytest.raises(ServiceError, match="260 characters"):
        service_for(Folders(Path("/" + "a" * 260)), "win32").install()


def test_a_systemd_credential_holds_the_key_sealed(tmp_path, monkeypatch):
    require("systemd-creds")
    monkeypatch.setenv("SYSTEMD_CREDENTIAL_SECRET", str(tmp_path / "machine.secret"))
    probe = ["systemd-creds", "encrypt", "--name=probe", "-", "-"]
    if os.geteuid() or subprocess.run(probe, input=b"x", capture_output=True).returncode:
        pytest.skip("systemd-creds needs root and a machine id")
    store, key = SystemdCredentials(tmp_path / "keys"), bytes(range(32))
    store.set("device", key)
    assert store.get("device") == key
    assert key not in next((tmp_path / "keys").iterdir()).read_bytes()
    store.delete("device")
    assert store.get("device") is None
