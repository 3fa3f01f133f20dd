"""Has the system start the daemon: by systemd, by launchd, or at sign-in on Windows."""

import os
import subprocess
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from uniclip_actors.runtime.folders import APPLICATION, Folders


class ServiceError(Exception):
    """The system's service manager is absent or refused. Its text is a sentence for people."""


class Service(Protocol):
    def install(self) -> None:
        """Has the daemon start at each login."""

    def start_at_boot(self) -> None:
        """Has it start before anyone logs in."""

    def start(self) -> None: ...

    def uninstall(self) -> None: ...


def service_for(folders: Folders, platform: str = sys.platform) -> Service:
    name = APPLICATION
    if folders.home:
        name += f"-{sha256(os.fsencode(folders.home)).hexdigest()[:8]}"
    # Not resolved: a virtual environment's interpreter is a link that works only by its own path.
    command = [sys.executable, "-P", "-m", "uniclip_actors"]
    command += ["--home", str(folders.home)] if folders.home else []
    if platform == "win32":
        return WindowsRunKey(name, command)
    return Launchd(name, command) if platform == "darwin" else Systemd(name, command)


class Systemd:
    def __init__(self, name: str, command: list[str]) -> None:
        self._unit = f"{name}.service"
        self._command = [*command, "daemon"]
        configuration = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        self.path = Path(configuration, "systemd", "user", self._unit)

    def install(self) -> None:
        _run("systemctl", "--user", "daemon-reload")  # Write nothing where there is no systemd.
        command = " ".join(_quoted(word).replace("$", "$$") for word in self._command)
        lines = [
            "[Unit]",
            "Description=UniClip clipboard sync",
            "",
            "[Service]",
            f"ExecStart={command}",
            *(f"Environment={_quoted('='.join(pair))}" for pair in _environment().items()),
            "Restart=on-failure",
            "RestartSec=3",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("\n".join(lines) + "\n")
        # By its path, which systemd links in if its own XDG_CONFIG_HOME is not this shell's.
        _run("systemctl", "--user", "enable", str(self.path))

    def start_at_boot(self) -> None:
        _run("loginctl", "enable-linger")

    def start(self) -> None:
        _run("systemctl", "--user", "start", self._unit)

    def uninstall(self) -> None:
        with suppress(ServiceError):
            _run("systemctl", "--user", "disable", "--now", self._unit)
        self.path.unlink(missing_ok=True)
        with suppress(ServiceError):
            _run("systemctl", "--user", "daemon-reload")


class Launchd:
    def __init__(self, name: str, command: list[str]) -> None:
        self._label = f"local.{name}"
        self._command = [*command, "daemon"]
        self._domain = f"gui/{os.getuid()}"
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    def install(self) -> None:
        import plistlib

        self.uninstall()
        agent = {
            "Label": self._label,
            "ProgramArguments": self._command,
            "EnvironmentVariables": _environment(),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ProcessType": "Interactive",  # Otherwise macOS throttles it, and copies arrive late.
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(plistlib.dumps(agent))
        _run("launchctl", "bootstrap", self._domain, str(self.path))

    def start_at_boot(self) -> None:
        raise ServiceError("macOS gives a program no clipboard before login.")

    def start(self) -> None:
        _run("launchctl", "kickstart", f"{self._domain}/{self._label}")

    def uninstall(self) -> None:
        with suppress(ServiceError):
            _run("launchctl", "bootout", f"{self._domain}/{self._label}")
        self.path.unlink(missing_ok=True)


class WindowsRunKey:
    """A Windows service would run in a session of its own, with no reach to the clipboard."""

    _KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
    _COMMAND_CHARS_MAX = 260  # A longer one is stored, but never run.

    def __init__(self, name: str, command: list[str]) -> None:
        self._name = name
        windowless = str(Path(command[0]).with_name("pythonw.exe"))
        self._command = subprocess.list2cmdline([windowless, *command[1:], "start"])

    def install(self) -> None:
        if len(self._command) > self._COMMAND_CHARS_MAX:
            raise ServiceError(
                f"Windows runs no command of over {self._COMMAND_CHARS_MAX} characters at sign-in; "
                "keep Python and --home at shorter paths."
            )
        _run("reg", "add", self._KEY, "/v", self._name, "/d", self._command, "/f")

    def start_at_boot(self) -> None:
        raise ServiceError("Windows gives a program no clipboard before sign-in.")

    def start(self) -> None:
        raise ServiceError("Windows starts it only at sign-in.")

    def uninstall(self) -> None:
        with suppress(ServiceError):
            _run("reg", "delete", self._KEY, "/v", self._name, "/f")


def _environment() -> dict[str, str]:
    """What the service must share with this shell, to find the same profile and keyring."""
    folders = ("XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")
    names = (*folders, "PYTHON_KEYRING_BACKEND")
    return {name: os.environ[name] for name in names if name in os.environ}


def _quoted(word: str) -> str:
    """One word of a unit file, in which nothing is expanded and no line can begin."""
    escaped = "".join(
        chr(byte) if 0x20 <= byte < 0x7F and byte not in b'"\\' else f"\\x{byte:02x}"
        for byte in os.fsencode(word)
    )
    return f'"{escaped.replace("%", "%%")}"'


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ServiceError(f"{command[0]} is missing or does not answer.") from error
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[:200]
        raise ServiceError(f"{command[0]} refused: {reason.rstrip('.')}.")
