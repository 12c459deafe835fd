"""How each agent behaves, apart from how it writes its transcripts."""

from typing import NamedTuple

from ctxfold.pipelines.samples.meter import Provider

MINUTE_MS = 60_000


class Agent(NamedTuple):
    """`share` is its weight among the sessions. Without a `subagent_model` it never delegates."""

    name: str
    share: int
    models: tuple[str, str]
    subagent_model: str | None
    provider: Provider
    opening_tokens: int
    compacts_at_tokens: int
    shell_read_share: float
    has_mcp: bool = True
    compaction_keeps_last_call: bool = False


CLAUDE_CODE = Agent(
    name="claude-code",
    share=4,
    models=("claude-opus-4-6", "claude-sonnet-4-6"),
    subagent_model="claude-haiku-4-5-20251001",
    provider=Provider(cache_lifetime_ms=60 * MINUTE_MS, bills_cache_writes=True),
    opening_tokens=19_000,
    compacts_at_tokens=165_000,
    shell_read_share=0.18,
)
CODEX = Agent(
    name="codex",
    share=2,
    models=("gpt-5.4", "gpt-5.3-codex"),
    subagent_model="gpt-5.4-mini",
    provider=Provider(cache_lifetime_ms=10 * MINUTE_MS, bills_cache_writes=False),
    opening_tokens=11_000,
    compacts_at_tokens=225_000,
    shell_read_share=1.0,
)
PI = Agent(
    name="pi",
    share=1,
    models=("claude-sonnet-4-5", "claude-opus-4-5"),
    subagent_model=None,
    provider=Provider(cache_lifetime_ms=5 * MINUTE_MS, bills_cache_writes=True),
    opening_tokens=2_600,
    compacts_at_tokens=180_000,
    shell_read_share=0.12,
    has_mcp=False,
    compaction_keeps_last_call=True,
)
