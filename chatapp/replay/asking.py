"""A replay's model calls: building each request, retrying, and counting what it used."""

import asyncio
from dataclasses import dataclass, replace

from django.conf import settings
from django.utils.translation import gettext_noop

from chatapp.claude import history, request, stream
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of, call_ids
from chatapp.claude.client import ModelApi
from chatapp.claude.failures import Failure
from chatapp.claude.stream import Response
from chatapp.models import ModelCall, stored_files
from chatapp.replay.comparison import Side
from chatapp.replay.recording import RecordedTurn
from chatapp.runs import inheriting, planning, retries, spending
from chatapp.toolbox.options import provider, provider_of
from chatapp.toolbox.permissions import Toolbox


class Halted(Exception):
    """The turn can't go on. Its arguments are a comparison's reason and detail."""


class Payer:
    """The command's, which has no limit and no account. A trial has its own."""

    async def allow(self, model: str) -> None:
        """Called before each request. It may raise Halted."""

    async def pay(self, call: ModelCall) -> None:
        """Called after each response, even one that broke off."""

    def wait(self, failure: Failure, seconds: float) -> None:
        """Called before each retry."""


@dataclass
class Asker:
    api: ModelApi
    payer: Payer
    turn: RecordedTurn
    box: Toolbox
    side: Side  # It names the model, and is told what each request used.

    async def ask(self, since: list[HistoryMessage]) -> Response:
        """`since` is what the replay has added to the turn's history. Raises Failure or Halted."""
        model, opening = await self.api.model(self.side.model), self.turn.opening()
        branch = [*opening, *since]
        ids = call_ids(blocks_of(branch))
        prompt, parameters = planning.setup(self.box, self.turn.options, model, False, has_calls=bool(ids))
        # Recorded thinking is signed over the recorded prompt and tools, so none of it is sent.
        omissions = inheriting.omissions(opening, None, ModelCall(prompt=prompt), async_tools=())
        depth = opening[-1].depth
        recorded = self.turn.model_calls[-1].omissions if self.turn.model_calls else {}
        omissions = replace(
            omissions.without_thinking(0, depth),
            refused=[each for each in recorded.get("refused", []) if each <= depth],
            declined=[each for each in recorded.get("declined", []) if each <= depth],
        )

        def encode() -> tuple[request.Encoded, int]:
            sent = history.build(branch, omissions)
            whole = [each.holding(self._with_files(each.blocks)) for each in sent]
            marks = {"cache_marks": request.cache_marks(sent)}
            body = request.body(parameters | marks, prompt.system, prompt.tools, whole)
            return provider().encode(body), planning.tokens_about(prompt.system, prompt.tools, sent)

        encoded, tokens = await asyncio.to_thread(encode)
        retry = 0
        while True:
            await self.payer.allow(model.id)
            if not (failure := await self._read(encoded, response := Response(ids), tokens)):
                return response
            seconds = retries.seconds_before(retry, failure)
            if seconds is None or seconds > retries.LONGEST_RETRY_SECONDS:
                raise failure
            self.payer.wait(failure, seconds)
            await asyncio.sleep(seconds)
            retry += 1

    def _with_files(self, blocks: list[Json]) -> list[Json]:
        def read(hash: str) -> bytes:
            try:
                return self.turn.read_file(hash)
            except OSError:  # A chat goes on without the file, but a comparison would mean nothing.
                raise Halted(gettext_noop("A file of this conversation is missing or damaged.")) from None

        return stored_files.inlined(blocks, read)

    async def _read(self, encoded: request.Encoded, response: Response, tokens_about: int) -> Failure | None:
        call = ModelCall(model=self.side.model)
        try:
            return await stream.read(self.api.stream(encoded, settings.LIMITS.stream_timeout), response)
        finally:
            if response.has_begun and provider_of(call.model).is_billed:  # A refused request is free.
                spending.measure(call, response, lambda: tokens_about)
                self.side.add([call])
                await asyncio.shield(self.payer.pay(call))
