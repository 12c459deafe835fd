"""The emission of a context pack."""

from ctxfold.schemas.events.base import Content


class PackEmission(Content, frozen=True, kw_only=True, tag="pack_emission"):
    """A pack of symbols sent to the agent: inside the result of `call_id`, or on its own."""

    root: str
    call_id: str | None = None
