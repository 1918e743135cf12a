"""What the scripted demo model says.

A script is a generator: it yields what the model says, and is sent the results that really came back.
"""

import re
import secrets
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

from chatapp.claude.async_calls import is_running
from chatapp.claude.blocks import Json, is_error, search_results_in, short_id, text_block, text_of

REPORT_SECONDS = 15
_OFFICES = {
    "Hanoi": ("Asia/Ho_Chi_Minh", 2.4),
    "Lisbon": ("Europe/Lisbon", 1.2),
    "Lima": ("America/Lima", 1.8),
}

Translate = Callable[[str], str]
Script = Generator[list[Json], list[Json]]


@dataclass(frozen=True)
class Starter:
    title: str
    prompt: str
    script: Callable[[Translate], Script]


def starters(_: Translate) -> list[Starter]:
    return [
        Starter(_("Parallel calls"), _("Run three slow tools and a quick one, all at once."), _parallel),
        Starter(_("One call"), _("What is the exact time, formatted as HH:MM:SS?"), _time),
        Starter(_("Two sums at once"), _("What are 0.1 + 0.2 and 2 to the power of 100?"), _two_sums),
        Starter(_("An error, corrected"), _("What is today's date? Get the first try wrong."), _corrected),
        Starter(_("A chain"), _("How many minutes are left until midnight?"), _chain),
        Starter(_("Approval"), _("Sign a note for me, but ask first."), _approval),
        Starter(_("Who approves"), _("Refund €5, €80 and €900."), _who_approves),
        Starter(_("In the background"), _("Build the report, and let me go on meanwhile."), _background),
        Starter(_("A question"), _("Tell me the time somewhere, but ask me where."), _question),
        Starter(_("A table and a file"), _("Plan a loan's payments, with a spreadsheet."), _table_and_file),
        Starter(_("Sub-agents"), _("Have three sub-agents each check an office."), _sub_agents),
        Starter(_("Sources"), _("May I refund a broken pump? Cite the handbook."), _sources),
    ]


def scripts(_: Translate) -> dict[str, Callable[[Translate], Script]]:
    """By the message that begins each: a starter, or a sub-agent's task."""
    tasks = {_task_for(_, city): partial(_office, city) for city in _OFFICES}
    return {starter.prompt: starter.script for starter in starters(_)} | tasks


def _parallel(_: Translate) -> Script:
    calls = [_call("pause", seconds=seconds) for seconds in (2.4, 0.8, 1.6)]
    calls.append(_call("calculator", expression="2.4 + 0.8 + 1.6"))
    results = yield [text_block(_("I'll start all four at once. Watch them finish out of order.")), *calls]
    rows = [
        f"| {call['name']} | `{short_id(result['tool_use_id'])}` | {_quote(result)} |"
        for call, result in zip(calls, results, strict=True)
    ]
    heading = _("Whichever finished first, each result came back under the id of its own request:")
    yield [text_block("\n".join([heading, "", _("| Tool | toolUseId | Result |"), "|---|---|---|", *rows]))]


def _time(_: Translate) -> Script:
    (time,) = yield [_call("get_current_datetime", date_format="%H:%M:%S")]
    yield answer(_, _("It is {} in your time zone."), time)


def _two_sums(_: Translate) -> Script:
    results = yield [
        text_block(_("Neither depends on the other, so I'll ask for both together.")),
        _call("calculator", expression="0.1 + 0.2"),
        _call("calculator", expression="2**100"),
    ]
    yield answer(_, _("0.1 + 0.2 is {}, and 2 to the power of 100 is {}."), *results)


def _corrected(_: Translate) -> Script:
    yield [_call("get_current_datetime", date_format="")]
    (date,) = yield [
        text_block(_("The tool refused an empty format. I'll try again with a real one.")),
        _call("get_current_datetime", date_format="%Y-%m-%d"),
    ]
    yield answer(_, _("Today is {}."), date)


def _chain(_: Translate) -> Script:
    (time,) = yield [
        text_block(_("First I need the time.")),
        _call("get_current_datetime", date_format="%H:%M"),
    ]
    found = re.search(r"(\d\d):(\d\d)", text_of(time["content"]))
    if not found:
        yield [text_block(_("I can't read a time from {}.").format(_quote(time)))]
        return
    (left,) = yield [
        text_block(_("It is {}. That goes into the next call.").format(_quote(time))),
        _call("calculator", expression=f"24*60 - ({int(found[1])}*60 + {int(found[2])})"),
    ]
    yield answer(_, _("{} minutes are left until midnight."), left)


def _approval(_: Translate) -> Script:
    note, date = yield [
        text_block(_("Signing waits for your approval. The other call runs meanwhile.")),
        _call("stamp_note", text=_("The release is ready.")),
        _call("get_current_datetime", date_format="%Y-%m-%d"),
    ]
    yield answer(_, _("On {}, your note became {}."), date, note)


def _who_approves(_: Translate) -> Script:
    said = _(
        "A rule judges each. €5 just runs, €80 is yours to approve, and €900 goes to another admin's inbox."
    )
    results = yield [text_block(said), *(_call("pretend_refund", amount=amount) for amount in (5, 80, 900))]
    refunded = _("Refunded {}.")
    lines = [f"- {text_of(answer(_, refunded, result))}" for result in results]
    yield [text_block("\n".join(lines))]


def _background(_: Translate) -> Script:
    (report,) = yield [text_block(_("This one is slow.")), _call("build_report", seconds=REPORT_SECONDS)]
    if is_running(report):
        yield [text_block(_("It goes on in the background. Write to me meanwhile, or cancel it."))]
    else:
        yield answer(_, _("The report took {}."), report)


def _question(_: Translate) -> Script:
    zones = ["Asia/Ho_Chi_Minh", "Europe/Lisbon", "America/Lima"]
    (zone,) = yield [_call("ask_user", question=_("In which time zone?"), choices=zones)]
    (time,) = yield [_call("get_current_datetime", date_format="%H:%M", timezone=text_of(zone["content"]))]
    yield answer(_, _("In {} it is {}."), zone, time)


def _table_and_file(_: Translate) -> Script:
    words = {"title": _("Loan payments"), "columns": [_("Month"), _("Payment"), _("Interest"), _("Balance")]}
    (loan,) = yield [_call("plan_loan", amount=12_000, yearly_percent=6, months=24, **words)]
    if loan["is_error"]:
        yield answer(_, "{}", loan)
        return
    summary = {**loan, "content": text_of(loan["content"]).splitlines()[0]}
    yield answer(_, _("The interest comes to {}. Sort the table, or download the workbook."), summary)


def _sub_agents(_: Translate) -> Script:
    said = _("Each office gets a sub-agent with a context of its own. Open a row to watch its calls.")
    reports = yield [text_block(said), *(_call("delegate", task=_task_for(_, city)) for city in _OFFICES)]
    lines = []
    for report in reports:
        words = text_of(answer(_, "{}", report)) if is_error(report) else text_of(report["content"])
        lines.append(f"- `{short_id(report['tool_use_id'])}` {words}")
    yield [text_block("\n".join([_("Each report came back under the id of its own request:"), "", *lines]))]


def _sources(_: Translate) -> Script:
    (found,) = yield [_call("search_policies", words="refund")]
    results = search_results_in([found])
    if len(results) < 2:  # It was stopped, or a person has replaced it.
        yield answer(_, "{}", found)
        return
    returns, limits = results[:2]
    yield [
        text_block(_("Goods that arrive damaged are refunded in full")) | {"cites": returns},
        text_block(". "),
        text_block(_("Over €100, Finance must agree")) | {"cites": limits},
        text_block(". " + _("Press a number to see the passage behind it.")),
    ]


def _task_for(_: Translate, city: str) -> str:
    return _("Check the office in {}").format(city)


def _office(city: str, _: Translate) -> Script:
    zone, seconds = _OFFICES[city]
    time, _first = yield [
        _call("get_current_datetime", date_format="%H:%M", timezone=zone),
        _call("pause", seconds=seconds),
    ]
    yield [_call("pause", seconds=seconds / 2)]
    yield [text_block(_("In {} it is {}.").format(city, text_of(time["content"])))]


def anything_else(_: Translate) -> Script:
    text = _(
        "I'm a script, not Claude, so I can only answer the demo starters. "
        "To talk to Claude, set `ANTHROPIC_API_KEY` and start Tooltrail again."
    )
    yield [text_block(text)]


def answer(_: Translate, sentence: str, *results: Json) -> list[Json]:
    errors = [_quote(_translated(_, result)) for result in results if is_error(result)]
    if errors:
        return [text_block(_("That didn't go through: {}").format(", ".join(errors)))]
    return [text_block(sentence.format(*map(_quote, results)))]


def _translated(_: Translate, error: Json) -> Json:
    """The sentences that Tooltrail writes for a denied or cancelled call each have a translation."""
    sentences = re.split(r"(?<=[.:]) ", text_of(error["content"]).removeprefix("Error: "))
    return {"content": " ".join(_(each) for each in sentences if each)}


def _quote(result: Json) -> str:
    plain = re.sub(r"([\\`*_\[\]|~&])", r"\\\1", " ".join(text_of(result["content"]).split()))
    return f"**{plain}**"


def _call(name: str, **given: object) -> Json:
    return {"type": "tool_use", "id": f"toolu_demo_{secrets.token_hex(8)}", "name": name, "input": given}
