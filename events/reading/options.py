"""What a user chooses for an import."""

import msgspec


class ImportOptions(msgspec.Struct, frozen=True, kw_only=True):
    """`timezone` and `project_root` serve only the formats that record neither."""

    developer: str | None = None
    machine: str | None = None
    keep_text: bool = True
    timezone: str = "UTC"
    project_root: str | None = None
    test_commands: tuple[str, ...] = ()
