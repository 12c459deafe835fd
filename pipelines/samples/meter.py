"""Bills a session as a provider would: a growing prompt behind a prefix cache."""

from dataclasses import dataclass
from typing import NamedTuple

from ctxfold.pipelines.samples.script import Usage

_CHARACTERS_PER_TOKEN = 2.7
_FRAMING_TOKENS = 25
_UNCACHED_TAIL_TOKENS = 3
_CACHE_BLOCK_TOKENS = 128


class Provider(NamedTuple):
    """Where writes are not billed, the cache fills by itself, in whole blocks."""

    cache_lifetime_ms: int
    bills_cache_writes: bool


def tokens_in(characters: int) -> int:
    return _FRAMING_TOKENS + int(characters / _CHARACTERS_PER_TOKEN)


@dataclass
class Meter:
    """`opening_tokens` are the system prompt and tool definitions, which no compaction removes."""

    provider: Provider
    opening_tokens: int
    history_tokens: int = 0
    cached_tokens: int = 0
    cached_model: str = ""
    cached_until_ms: int = 0

    @property
    def context_tokens(self) -> int:
        return self.opening_tokens + self.history_tokens

    def add(self, characters: int) -> None:
        self.history_tokens += tokens_in(characters)

    def compact(self, remaining_tokens: int) -> None:
        self.history_tokens = remaining_tokens
        self.cached_tokens = min(self.cached_tokens, self.opening_tokens)

    def call(self, model: str, time_ms: int, thinking: int, output: int) -> Usage:
        """Bill a call that thinks and writes so many characters. They join the context."""
        is_warm = model == self.cached_model and time_ms <= self.cached_until_ms
        prompt, read = self.context_tokens, self.cached_tokens if is_warm else 0
        if self.provider.bills_cache_writes:
            self.cached_tokens = prompt - _UNCACHED_TAIL_TOKENS
            written = self.cached_tokens - read
        else:
            self.cached_tokens, written = prompt, 0
            read -= read % _CACHE_BLOCK_TOKENS
        self.cached_model = model
        self.cached_until_ms = time_ms + self.provider.cache_lifetime_ms
        reasoning = tokens_in(thinking) if thinking else 0
        produced = reasoning + tokens_in(output)
        self.history_tokens += produced
        return Usage(prompt - read - written, read, written, produced, reasoning)
