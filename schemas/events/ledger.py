"""What a Clio ledger's entry measured, for replay under Clio's own rules."""

import msgspec


class LedgerEntry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The ids and sizes that Clio's token and marker rules need."""

    id: str
