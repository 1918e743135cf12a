"""A run's owner that calls each transition by hand, with no server, no event loop and no tool."""

import uuid

from django.utils import timezone

from chatapp.claude import capabilities
from chatapp.claude.stream import Response
from chatapp.conversations import actions
from chatapp.models import Conversation, Run, ToolCall
from chatapp.runs import model_calls, ownership, planning, steps, summaries
from chatapp.runs.tool_calls import News, Report
from chatapp.toolbox.options import Options
from tests.support.replies import reply
from tools.results import Outcome

MODEL = capabilities.Model("claude-sonnet-5-6", "Claude", async_tools=True)


class Owner:
    def __init__(self, user):
        self.user, self.id = user, uuid.uuid4()
        self.claim = self.step = self.plan = None
        self.model = MODEL
        self.going = {}  # The tools of the calls that it has started, by the calls' ids.

    @property
    def run(self):
        return Run.objects.filter(conversation=self.id).latest("pk")

    @property
    def states(self):
        return dict(ToolCall.objects.filter(conversation=self.id).values_list("tool_use_id", "state"))

    @property
    def kinds(self):
        return [each.kind for each in Conversation.objects.get(pk=self.id).branch().messages()]

    def call(self, tool_use_id):
        return ToolCall.objects.get(conversation=self.id, tool_use_id=tool_use_id)

    def send(self, text="Hello", **options):
        actions.send(self.user, self.id, uuid.uuid4(), text, Options(MODEL.id, **options))
        return self.look()

    def look(self):
        """What an owner does when it is woken."""
        if self.step and not self.step.leaves:
            return self if self.step.request else self.write(steps.advance)
        self.claim = ownership.claim(self.id)
        if self.claim and self.claim.first_step:
            self.step = self.claim.first_step
        elif self.claim:
            self.write(steps.advance)
        return self

    def crash(self):
        self.step, self.going = None, {}
        ownership.expire_all()
        return self.look()

    def respond(self, *blocks, failure=None, **options):
        request = self.step.request
        plan = planning.plan(
            Conversation.objects.get(pk=self.id).branch(request.leaf_id),
            request.options,
            self.model,
            request.wants_summary,
        )
        model_calls.begin(self.claim, request, plan)
        response = Response()
        for event in [] if failure else reply(*blocks, **options):
            response.add(event)
        self.plan = plan
        return self.write(summaries.finish if plan.summary else model_calls.finish, plan, response, failure)

    def report(self, tool_use_id, outcome=Outcome("success", "Done"), **fields):  # noqa: B008
        pk = self.call(tool_use_id).pk
        if outcome:
            del self.going[pk]
        return self.write(steps.advance, reports=[Report(pk, timezone.now(), outcome=outcome, **fields)])

    def write(self, transition, *arguments, reports=(), is_draining=False):
        with self.claim.changing() as run:
            self.step = transition(run, News(reports, self.going, is_draining), *arguments)
        self.going = {pk: tool for pk, tool in self.going.items() if pk in self.step.running}
        self.going |= {each.call_id: each.tool for each in self.step.starts}
        return self
