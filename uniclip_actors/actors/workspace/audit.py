"""Looks into a downloaded document, with no network."""

from collections.abc import Iterable, Mapping

from uniclip_actors.actors.workspace.render import as_json
from uniclip_actors.actors.workspace.sealed import SCHEMA_VERSION, open_document
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.workspace import Board, Item, Target
from uniclip_actors.runtime.capabilities import CapabilityError, Files


def audit(
    wish: gist_op.AuditDocument, keys: Mapping[str, bytes], files: Files
) -> gist_op.DocumentAudit:
    document = open_document(wish.document, keys)
    if wish.workspace_id not in (None, document.workspace_id):
        raise EngineError(gist_op.OTHER_WORKSPACE)
    head, items = document.head, document.items
    if wish.export_to is not None:
        try:
            files.write(wish.export_to, [as_json(items)])
        except FileExistsError as error:
            raise EngineError(op.OUTPUT_NAME_TAKEN) from error
        except (OSError, CapabilityError) as error:
            raise EngineError(op.OUTPUT_UNWRITABLE) from error
    return gist_op.DocumentAudit(
        workspace_id=document.workspace_id,
        schema=SCHEMA_VERSION,
        term=head.revision.term,
        revision=head.revision.number,
        changed_at_ms=head.at_ms,
        mutation_id=head.mutation_id,
        boards=_count(items, Board),
        snippets=_count(items, Snapshot),
        outputs=_count(items, Target),
        tombstones=_count(items, type(None)),
    )


def _count(items: Iterable[Item], kind: type) -> int:
    return sum(isinstance(item.value, kind) for item in items)
