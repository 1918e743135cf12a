"""Who must approve a call before it runs, and the Decisions that record it."""

from dataclasses import replace
from datetime import datetime

from django.contrib.auth.models import Group
from django.db.models import Q
from django.utils import timezone

from chatapp import users
from chatapp.claude.blocks import Json, to_json
from chatapp.models import Decision, Run, ToolCall
from chatapp.runs import notices, results, waiting
from chatapp.toolbox import call_errors
from chatapp.users import User
from chatapp.waits.approval import Approval
from chatapp.waits.approver import Approver
from tools.approvals import names_an_approver, rule_failed
from tools.definition import Tool
from tools.needs import Need
from tools.results import Outcome


def take_ruling(run: Run, call: ToolCall, outcome: Outcome) -> None:
    """The call's rule has ended. The call is queued again, or else ends unrun."""
    call.ruling = outcome.ruling or {}
    call.started_at = None
    call.progress = ""
    if outcome.ruling:
        call.state = ToolCall.State.QUEUED
        call.save()
    else:
        _decision_for(run, call, {}).close(Decision.Verdict.ERROR, reason=outcome.text)
        results.record(call, rule_failed(outcome))


def lacking(run: Run, call: ToolCall, tool: Tool) -> Need | None:
    """The next approval that a judged call needs. Where somebody else approves, its user isn't asked too."""
    shown = {name: call.ruling.get(name) for name in ("summary", "expires_at") if call.ruling.get(name)}
    approvers = []
    if names_an_approver(call.ruling):
        approvers.append({"group": call.ruling["group"], "permission": call.ruling["permission"]})
    if tool.approving_group and tool.approving_group != call.ruling.get("group"):
        approvers.append({"group": tool.approving_group, "permission": ""})
    if approvers:
        for approver in approvers:
            if not (call.is_judged and _has_approved(approver, call)):
                return Need(Approver.name, [approver | shown])
        return None
    is_approved = call.decided_at or call.name in run.conversation.root.allowed_tools
    if _asks_its_user(call, tool) and not is_approved:
        return Need(Approval.name, [shown])
    return None


def begin(run: Run, call: ToolCall, need: Need) -> None:
    """Have a call wait for what it is `lacking`, unless nobody could give that."""
    owner_id = run.conversation.owner_id
    if need.kind == Approval.name and not call.ruling:  # Nothing has judged it, so it leaves no record.
        waiting.begin(call, need, owner_id)
        return
    (request,) = need.requests
    decision = _decision_for(run, call, request)
    call.decided_by = ""  # Its user may have approved a correction, which is not theirs to decide.
    call.decided_at = None
    approvers = decision.approvers() if decision.is_for_others else []
    if decision.is_for_others and not approvers:
        why = _why_nobody(decision)
        decision.close(Decision.Verdict.ERROR, reason=why)
        results.record(call, call_errors.no_approver(why))
        return
    decision.ran_before_at = _ran_before_at(decision, call)
    decision.save()
    notices.tell_approvers(decision, approvers)
    waiting.begin(call, replace(need, requests=[request | {"decision": decision.pk}]), owner_id)


def record_start(run: Run, call: ToolCall, tool: Tool) -> None:
    """Note who let a call run, if no wait of its own has."""
    if _asks_its_user(call, tool) and call.decided_at is None:  # They have allowed its tool in this chat.
        call.decided_by = users.name_for_a_record(run.conversation.owner)
        call.decided_at = timezone.now()
    if not call.ruling or call.is_judged:
        return
    decision = _decision_for(run, call, {"summary": call.ruling.get("summary", "")})
    if _asks_its_user(call, tool):  # They corrected it, or have allowed its tool in this chat.
        decision.close(Decision.Verdict.APPROVED, run.conversation.owner)
    else:
        decision.close(Decision.Verdict.ALLOWED)


def stop_judging(run: Run, call: ToolCall) -> None:
    """The user has pressed Stop while its rule ran."""
    call.ruling = {}
    call.started_at = None
    _decision_for(run, call, {}).save()
    results.record(call, call_errors.NOT_STARTED)


def record_try(user: User, tool: Tool, given: Json, outcome: Outcome) -> None:
    """For a call that an admin made with Try it."""
    ruling = outcome.ruling or {}
    decision = Decision(
        tool_use_id="try_it",
        tool=tool.name,
        input=to_json(given),
        summary=ruling.get("summary", ""),
        requester=user,
        requester_name=users.name_for_a_record(user),
        call_state=outcome.state,
        ended_at=timezone.now(),
    )
    if not ruling or outcome.need:
        decision.close(Decision.Verdict.ERROR, reason=outcome.text)
    elif ruling["asks"]:
        decision.close(Decision.Verdict.APPROVED, user)
    else:
        decision.close(Decision.Verdict.ALLOWED)


def forget_ruling(call: ToolCall) -> None:
    """Its user has corrected its input, which the rule must judge anew."""
    for decision in call.decisions.waiting():
        decision.close(Decision.Verdict.WITHDRAWN, reason="Its user corrected the input.")
    call.is_judged = False
    call.ruling = {}


def _asks_its_user(call: ToolCall, tool: Tool) -> bool:
    return tool.needs_approval or (call.ruling.get("asks", False) and not tool.trusts_its_user)


def _has_approved(approver: Json, call: ToolCall) -> bool:
    """The group may have been renamed since."""
    given = call.decisions.filter(verdict=Decision.Verdict.APPROVED, is_for_others=True)
    same_group = Q(group_name=approver["group"]) | Q(group__name=approver["group"])
    return given.filter(same_group, permission=approver["permission"]).exists()


def _ran_before_at(decision: Decision, call: ToolCall) -> datetime | None:
    """Such as by Run again or Regenerate, or in a colleague's chat."""
    is_alike = Q(input=decision.input, about_name=decision.about_name)
    is_its_block = Q(call__message=call.message_id, call__index=call.index)
    ran = Decision.objects.filter(
        is_alike | is_its_block,
        tool=decision.tool,
        call_state__in=(ToolCall.State.SUCCESS, ToolCall.State.INTERRUPTED),
    )
    return ran.order_by("ended_at").values_list("ended_at", flat=True).last()


def _decision_for(run: Run, call: ToolCall, request: Json) -> Decision:
    """It is not saved yet, and the caller also saves the call."""
    conversation = run.conversation
    call.is_judged = True
    group_name = request.get("group", "")
    expires_at = request.get("expires_at")
    return Decision(
        call=call,
        # For a sub-agent's call too, the approver reads the person's words, and not Claude's.
        message=(conversation.parent_call or call).message.prompted_by(),
        conversation_id=conversation.root_id,
        tool_use_id=call.tool_use_id,
        tool=call.name,
        input=call.input,
        is_edited=call.has_edited_input,
        summary=request.get("summary", ""),
        about_name=conversation.about_name,
        requester=conversation.owner,
        requester_name=users.name_for_a_record(conversation.owner),
        is_for_others=names_an_approver(request),
        group=Group.objects.filter(name=group_name).first() if group_name else None,
        group_name=group_name,
        permission=request.get("permission", ""),
        expires_at=datetime.fromisoformat(expires_at) if expires_at else None,
    )


def _why_nobody(decision: Decision) -> str:
    if decision.group_name and decision.group is None:
        return f'The group "{decision.group_name}" doesn\'t exist.'
    needs = []
    if decision.group_name:
        needs.append(f'is in the group "{decision.group_name}"')
    if decision.permission:
        needs.append(f'has the permission "{decision.permission}"')
    return f"No other active user {' and '.join(needs)}."
