"""The `uniclip` command. Each command's module is imported only when it is run."""

import gc

COMMANDS = {
    "Set up": {
        "demo": "demo:demo",
        "init": "space:init",
        "invite": "pairing:invite",
        "join": "pairing:join",
        "service": "service:service",
        "completion": "tools:completion",
    },
    "Clipboard": {
        "copy": "clipboard:copy",
        "paste": "clipboard:paste",
        "send": "files:send",
        "transfers": "files:transfers",
        "restore": "clipboard:restore",
        "resend": "clipboard:resend",
        "deliveries": "clipboard:deliveries",
        "pause": "settings:pause",
        "resume": "settings:resume",
    },
    "History": {
        "history": "history:history",
        "search": "search:search",
        "pick": "pick:pick",
        "pin": "history:pin",
        "unpin": "history:unpin",
        "tag": "history:tag",
        "tags": "history:tags",
        "delete": "bin:delete",
        "bin": "bin:bin_",
        "backup": "backup:backup",
    },
    "Boards": {
        "board": "board:board",
        "workspace": "workspace:workspace",
    },
    "Devices and network": {
        "devices": "devices:devices",
        "choices": "devices:choices",
        "choose": "devices:choose",
        "doctor": "doctor:doctor",
        "reconnect": "doctor:reconnect",
        "relay": "servers:relay",
        "rendezvous": "servers:rendezvous",
        "phone": "phone:phone",
    },
    "This device": {
        "start": "daemon:start",
        "daemon": "daemon:daemon",
        "stop": "daemon:stop",
        "status": "daemon:status",
        "lock": "space:lock",
        "unlock": "space:unlock",
        "passphrase": "space:passphrase",
        "settings": "settings:settings",
        "reset": "space:reset",
        "factory-reset": "space:factory_reset",
        "uninstall": "uninstall:uninstall",
    },
    "Look inside": {
        "watch": "tools:watch",
        "console": "tools:console",
        "diagnostics": "diagnostics:diagnostics",
        "simulate": "simulate:simulate",
        "schema": "tools:schema",
    },
}
"""By section of the help: each command's name, and its `module:function` in this package."""


def main() -> None:
    gc.disable()  # Looking for garbage among the imports, and again on exit, is a tenth of `paste`.
    try:
        from uniclip_actors.cli.root import run

        gc.freeze()
        gc.enable()
        status = run()
    except KeyboardInterrupt:
        status = 130
    raise SystemExit(status)
