from uniclip_actors.messages.base import Event
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.clipboard import ActiveClipboard, DeliveryState
from uniclip_actors.messages.values import Kind


class ClipReceived(Event, frozen=True):
    entry_id: str
    device: str
    kind: Kind
    duplicate: bool


class ActiveClipboardChanged(Event, frozen=True):
    active: ActiveClipboard | None


class DeliveryChanged(Event, frozen=True):
    entry_id: str
    device: str
    state: DeliveryState


class CaptureFailed(Event, frozen=True):
    """Something copied in an application could not be read or saved."""

    failure: Failure
