"""Model calls. A response is written as one line per content block, each with usage."""

from datetime import datetime
from typing import Any

import msgspec

from ctxfold.events.digests import digest
from ctxfold.events.importers.claude_code.records import ApiMessage, Line, Usage
from ctxfold.events.reading.draft import Draft
from ctxfold.schemas.events import ModelCall

# Iterations that the response's own figures leave out.
_ASIDES = frozenset({"advisor_message", "compaction"})
_NO_USAGE = Usage()
# A stream opens with a provisional output count, which in real transcripts stays below this.
_LEAST_CERTAIN_OUTPUT_TOKENS = 40

_Prompt = tuple[int, int, int]
"""Uncached input, cache reads and cache writes."""


class Response(msgspec.Struct, gc=False):
    """One call, over however many lines repeat it. `usage` is that of its latest line."""

    position: int
    origin: str
    request_id: str | None
    usage: Usage
    prompt: _Prompt
    is_partial: bool
    blocks: int = 0
    asides: tuple[int, ...] = ()

    def next_origin(self) -> str:
        """For its next block of text. A suffix compresses better than a new digest."""
        self.blocks += 1
        return f"{self.origin}.{self.blocks}"

    def includes(self, line: Line, usage: Usage) -> bool:
        """Whether a line with this response's message id is a part of it.

        Some relays give every response one id and no request id (ccusage/ccusage#1635), and some
        report no input until the last line.
        """
        if line.request_id and line.request_id == self.request_id:
            return True
        prompt = _prompt(usage)
        return prompt == self.prompt or not any(prompt) or not any(self.prompt)


class Calls:
    """Gathers a session's assistant lines into `ModelCall` events."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._latest: dict[str, Response] = {}
        self._by_prompt: dict[tuple[str, _Prompt], Response] = {}

    def take(self, line: Line, message: ApiMessage, ts: datetime | None) -> Response:
        """Add the line's call, or raise the usage of the call that it continues."""
        usage = message.usage or _NO_USAGE
        name = message.id or line.request_id or line.first_uuid or f"at {len(self._draft.events)}"
        response = self._latest.get(name)
        if response is None:
            response = self._latest[name] = self._begin(name, line, message, ts)
        elif response.includes(line, usage):
            self._continue(response, message)
        else:
            self._by_prompt.setdefault((name, response.prompt), response)
            key = name, _prompt(usage)
            if key in self._by_prompt:
                self._continue(self._by_prompt[key], message)
            else:
                self._by_prompt[key] = self._begin(str(key), line, message, ts)
            response = self._latest[name] = self._by_prompt[key]
        if usage.iterations and len(usage.iterations) > 1:
            self._take_iterations(response, usage.iterations, line, ts)
        return response

    def _begin(self, key: str, line: Line, message: ApiMessage, ts: datetime | None) -> Response:
        usage = message.usage or _NO_USAGE
        call_id = digest(key, 16)
        # A side question repeats a message under another request id, so that is no part of the
        # origin. Without one the message id may not be unique, and only the line's own id is.
        is_unique = line.request_id is not None and key == message.id
        origin = call_id if is_unique else digest(f"{key} {line.first_uuid}", 16)
        call = ModelCall(
            ts=ts,
            origin=origin,
            call_id=call_id,
            model=message.model,
            git_branch=line.git_branch or None,
            output_is_partial=_is_partial(message),
            **_counts(usage),
        )
        position = self._draft.add(call)
        return Response(
            position, origin, line.request_id, usage, _prompt(usage), call.output_is_partial
        )

    def _continue(self, response: Response, message: ApiMessage) -> None:
        usage = message.usage
        if usage and usage != response.usage:
            response.usage = usage
            response.prompt = max(response.prompt, _prompt(usage))
            self._raise(response.position, usage)
        if response.is_partial and not _is_partial(message):
            response.is_partial = False
            self._draft.amend(response.position, output_is_partial=False)

    def _raise(self, position: int, usage: Usage) -> None:
        call = self._draft.events[position]
        larger = {
            field: count
            for field, count in _counts(usage).items()
            if count is not None and count >= (getattr(call, field) or 0)
        }
        self._draft.amend(position, **larger)

    def _take_iterations(
        self, response: Response, iterations: list[Usage], line: Line, ts: datetime | None
    ) -> None:
        """The response's figures sum its own iterations, so only the first is its prompt's size."""
        own = [each for each in iterations if each.type not in _ASIDES]
        if len(own) > 1:
            self._draft.amend(response.position, prompt_tokens=sum(_prompt(own[0])) or None)
        call = self._draft.events[response.position]
        assert isinstance(call, ModelCall)
        for index, usage in enumerate(each for each in iterations if each.type in _ASIDES):
            if index < len(response.asides):
                self._raise(response.asides[index], usage)
                continue
            default_model = call.model if usage.type == "compaction" else line.advisor_model
            aside = ModelCall(
                ts=ts,
                origin=f"{call.origin}+{index}",
                call_id=f"{call.call_id}+{index}",
                model=usage.model or default_model,
                git_branch=call.git_branch,
                aside=True,
                **_counts(usage),
            )
            response.asides += (self._draft.add(aside),)


def _is_partial(message: ApiMessage) -> bool:
    """Many versions never write the stop reason, and some of those not the final count either."""
    output_tokens = (message.usage or _NO_USAGE).output_tokens or 0
    return message.stop_reason is None and output_tokens < _LEAST_CERTAIN_OUTPUT_TOKENS


def _prompt(usage: Usage) -> _Prompt:
    return (
        usage.input_tokens or 0,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
    )


def _counts(usage: Usage) -> dict[str, Any]:
    writes = usage.cache_creation
    return {
        "input_tokens": usage.input_tokens,
        "cache_read_tokens": usage.cache_read_input_tokens,
        "cache_write_tokens": usage.cache_creation_input_tokens,
        "cache_write_1h_tokens": writes.ephemeral_1h_input_tokens if writes else None,
        "output_tokens": usage.output_tokens,
    }
