"""What sample transcripts truly hold, counted from their scripts and never by an importer."""

from collections import Counter

import msgspec

from ctxfold.pipelines.samples.script import Call, Compaction, Read, Script


class Totals(msgspec.Struct, kw_only=True):
    """`sessions` includes subagents and forks. History that a fork copies counts once.

    `reads` counts reads, by tool or shell, for each project and path within it.
    """

    sessions: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    compactions: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reads: Counter[tuple[str, str]] = msgspec.field(default_factory=Counter)


def count(script: Script, totals: Totals) -> None:
    """Add a session and its subagents to `totals`."""
    totals.sessions += 1
    for step in script.steps:
        if isinstance(step, Compaction):
            totals.compactions += 1
        elif isinstance(step, Call):
            totals.model_calls += 1
            totals.tool_calls += len(step.actions)
            totals.input_tokens += step.usage.input_tokens
            totals.cache_read_tokens += step.usage.cache_read_tokens
            totals.cache_write_tokens += step.usage.cache_write_tokens
            totals.output_tokens += step.usage.output_tokens
    reads = (action for action in script.actions if isinstance(action, Read))
    totals.reads.update((script.project.name, read.path) for read in reads)
    for child in script.children:
        count(child, totals)
