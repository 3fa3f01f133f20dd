import random

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.values import PNG, TEXT, Representation, Snapshot

DAY_S = 86_400


def snapshot(**formats):
    mimes = {"text": TEXT, "html": "text/html", "png": PNG, "other": "application/x-other"}
    return Snapshot(tuple(Representation(mimes[name], data) for name, data in formats.items()))


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def copy(node, content):
    """Copies a text or a snapshot, and gives its entry's id."""
    is_text = isinstance(content, str)
    return node.execute(op.SendText(content) if is_text else op.Send(content)).entry_id


def entries(node, **wanted):
    return node.execute(op.ListHistory(1000, filter=EntryFilter(**wanted))).entries


def previews(node, **wanted):
    return [entry.preview for entry in entries(node, **wanted)]


def binned(node):
    return [entry.preview for entry in node.execute(op.ListBin(1000)).entries]


def found(node, query):
    return [hit.id for hit in node.execute(op.SearchHistory(query)).entries]


def concerns(node):
    return " ".join(node.execute(op.QueryStatus()).concerns)


def failure_of(node, operation):
    try:
        node.execute(operation)
    except EngineError as error:
        return error.code
    return None


def data_folder(node):
    (path,) = (path for path in node.folder.rglob("history.db") if "damaged" not in path.parts)
    return path.parent


def blobs(node):
    return sorted((data_folder(node) / "history-blobs").iterdir())


def retain(node, **limits):
    changes = {f"history.{name}": value for name, value in limits.items()}
    node.execute(op.UpdateSettings(changes))
    return node.execute(op.ConfirmRetention(node.execute(op.PreviewRetention())))
