"""What the admission protocol does for other actors."""

from uniclip_actors.messages.base import Address, Message


class AwaitGeneration(Message, frozen=True):
    """An operation whose owner is about to be replaced, with its control generation.

    Admission outlives that, and ends the operation with `result` once the new one is in use.
    """

    generation: str
    result: object


ADMISSION: Address[Message] = Address("admission protocol")
