import asyncio
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import CommandError

from chatapp.claude import demo
from chatapp.claude.client import Claude, SetupError
from chatapp.claude.failures import Failure
from chatapp.commands.base import DataCommand, printable
from chatapp.conf import config
from chatapp.errors import Differs
from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.importing import read_file
from chatapp.models import Assistant, Conversation
from chatapp.replay import comparison, current_setup, recording, rerun_calls, turns
from chatapp.replay.comparison import Comparison, Side, Verdict
from chatapp.replay.recording import RecordedTurn
from chatapp.toolbox import catalog, options, tool_process
from tools.definition import DefinitionError, Tool
from tools.execution import Executor
from tools.text import shorten

Placed = list[tuple[str, RecordedTurn]]  # Each turn, after the words that say where it is.


class Command(DataCommand, turns.RequestHooks):
    help = (
        "Put recorded conversations to today's prompt, tools and model, and report the calls that differ. "
        "No tool runs. Ends with 0 if nothing differs, 1 if something does, and 2 on an error."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("sources", nargs="+", metavar="SOURCE", help="A conversation's id, or a tooltrail export.")
        add("--tools-only", action="store_true", help="Ask no model: run the read-only calls again.")
        add("--skip", action="append", default=[], metavar="TOOL", help="Don't compare this tool's calls.")
        add("--assistant", metavar="NAME", help="Instead of the one that answered.")
        add("--model", metavar="ID", help="Instead of the assistant's.")

    def handle(self, *args: Any, sources: list[str], tools_only: bool, **given: Any) -> None:
        if tools_only and (given["assistant"] or given["model"]):
            raise CommandError("--tools-only asks no model, so it takes neither --assistant nor --model.")
        self.skip: list[str] = given["skip"]
        self.found: list[Comparison] = []
        placed: Placed = []
        for source in sources:  # All are read before anything is paid.
            loaded = _load(source, tools_only)
            placed += loaded
            if tools_only and not any(turn.executions for _, turn in loaded):
                self.stderr.write(printable(f"{source} holds no call to run again."))
        for name in set(self.skip) - {block["name"] for _, turn in placed for block, _ in turn.calls()}:
            self.stderr.write(printable(f'No recording calls "{name}", which --skip names.'))
        try:
            catalog.installed_tools()
            setups = None
            if not tools_only:
                setups = [_setup(turn, given["assistant"], given["model"]) for _, turn in placed]
            asyncio.run(self.compare(placed, setups))
        except (DefinitionError, SetupError) as error:
            raise CommandError(error) from error
        self.conclude(tools_only)

    async def compare(self, placed: Placed, setups: list[current_setup.Setup] | None) -> None:
        async with current_setup.connect_tools() as tools:
            self.down = [name for name, health in tools.health.items() if health.tools is None]
            for name in self.down:
                self.stderr.write(printable(f"The MCP server {name} is down: {tools.health[name].error}"))
            if setups is None:
                await self.rerun(placed, tools)
            else:
                await self.replay(placed, setups, tools)

    async def replay(
        self, placed: Placed, setups: list[current_setup.Setup], tools: current_setup.OwnTools
    ) -> None:
        claude = Claude(options.provider())
        try:
            for (place, turn), setup in zip(placed, setups, strict=True):
                self.announce(len(placed), f"{place}, with {setup.name}", turns.begin(turn).subject)
                box = await tools.consult(partial(current_setup.toolbox, turn, setup))
                model = setup.model_for(turn)
                api = options.api_for(replace(turn.options, model=model), claude)
                found = await turns.replay(turn, box, model, api, self, self.skip)
                self.show(found, comparison.turn_lines(found))
        finally:
            await claude.close()

    async def rerun(self, placed: Placed, tools: current_setup.OwnTools) -> None:
        executor = Executor(config().tool_timeout, tool_process.host().run)
        recorded = [(place, turn, call) for place, turn in placed for call in turn.executions]
        for place, turn, call in recorded:
            self.announce(len(recorded), place, f"{call.name} {call.input}")
            found = await tools.consult(partial(rerun_calls.tool_for, turn, call, self.skip, tools.servers))
            if isinstance(found, Tool):  # Otherwise it is the verdict, since the call may not run.
                found = await rerun_calls.rerun(turn, call, found, executor)
            self.show(found, comparison.call_lines(found))

    def announce(self, total: int, place: str, subject: str) -> None:
        self.say(f"[{len(self.found) + 1}/{total}] {place}: {shorten(' '.join(subject.split()), 120)}")

    def before_retry(self, failure: Failure, seconds: float) -> None:
        self.say(f"  Trying again in {seconds:.0f} s ({failure.cause}).")

    def show(self, found: Comparison, lines: Iterable[str]) -> None:
        self.found.append(found)
        self.say(f"  {found.verdict.name}. {found.reason} {found.detail}".rstrip())
        for line in lines:
            self.say(f"    {line}")

    def say(self, line: str) -> None:
        self.stdout.write(printable(line))
        self.stdout.flush()

    def conclude(self, tools_only: bool) -> None:
        counts = Counter(each.verdict for each in self.found)
        self.stdout.write("")
        self.say(f"{'Calls' if tools_only else 'Turns'}: {', '.join(f'{counts[v]} {v}' for v in Verdict)}.")
        if not tools_only:
            total = Side().add(each.replayed for each in self.found)
            self.say(f"This replay used {comparison.usage_in_words(total)}.")
        if counts[Verdict.ERROR]:
            raise CommandError("Not everything could be replayed.")
        if counts[Verdict.DIFFERENT] and self.down:
            raise CommandError("An MCP server is down, which may be the cause of what differs.")
        if counts[Verdict.DIFFERENT]:
            raise Differs(1)
        if not counts[Verdict.SAME]:
            raise CommandError("There was nothing to compare.")


def _load(source: str, with_executions: bool) -> Placed:
    id_ = _as_id(source)
    try:
        if id_ and not Path(source).exists():
            found = [recording.of_branch(Conversation.objects.get(pk=id_).branch(), with_executions)]
        else:
            with Path(source).open("rb") as file:
                found = [recording.of_bundle(bundle) for bundle in read_file(file)]
    except Conversation.DoesNotExist:
        raise CommandError(f"There is no conversation with the id {source}.") from None
    except (OSError, Unreadable) as error:
        raise CommandError(printable(f"{source} can't be read. {error}")) from error
    if not any(found):
        raise CommandError(printable(f"{source} holds no turn to replay."))
    return [(_place_of(turn, source), turn) for each in found for turn in each]


def _place_of(turn: RecordedTurn, source: str) -> str:
    place = f"{source}, turn {turn.number}"
    return f"{place}, sub-agent {turn.sub_agent}" if turn.sub_agent else place


def _as_id(source: str) -> UUID | None:
    try:
        return UUID(source)
    except ValueError:
        return None


def _setup(turn: RecordedTurn, name: str | None, model: str | None) -> current_setup.Setup:
    setup = current_setup.setup_for(turn)
    if name:
        known = {each.name: each for each in (Assistant(name="Default"), *Assistant.objects.all())}
        if name not in known:
            raise CommandError(printable(f'There is no assistant named "{name}", only: {", ".join(known)}.'))
        setup = current_setup.Setup.of(known[name])
    if model:
        setup = replace(setup, model=model, sub_agent_model="")
    elif turn.is_demo and not name:
        setup = replace(setup, model=demo.MODEL, sub_agent_model="")
    if setup.model != demo.MODEL and not options.has_credentials():
        raise CommandError("There is no API key. Set ANTHROPIC_API_KEY, or use --tools-only.")
    return setup
