"""Named set-ups: a prompt, a model and a choice of tools."""

from decimal import Decimal

from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.claude.capabilities import EFFORTS
from chatapp.conf import is_standalone
from chatapp.models.tools import CatalogTool


class Assistant(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True)
    is_active = models.BooleanField(_("offered to users"), default=True)
    is_default = models.BooleanField(
        _("default"), default=False, help_text=_("It replaces the built-in default.")
    )
    system = models.TextField(
        _("system prompt"), blank=True, help_text=_("Leave it blank for the built-in one.")
    )
    model = models.CharField(
        _("model"), max_length=200, blank=True, help_text=_("A model's id. Users may choose another.")
    )
    sub_agent_model = models.CharField(
        _("sub-agents' model"),
        max_length=200,
        blank=True,
        help_text=_("Such as a cheaper one. Leave it blank for the chat's own."),
    )
    effort = models.CharField(_("effort"), max_length=8, blank=True, choices=[(e, e) for e in EFFORTS])
    has_all_tools = models.BooleanField(
        _("all tools"),
        default=True,
        help_text=_(
            "Choosing tools turns this off. If users see the trace, "
            "tools that only assistants with a hidden trace name are left out."
        ),
    )
    tools = models.ManyToManyField(CatalogTool, blank=True, verbose_name=_("only these tools"))
    max_steps = models.PositiveIntegerField(
        _("step limit"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text=_("A run pauses after this many responses. Leave it blank for the server's."),
    )
    max_dollars = models.DecimalField(
        _("cost limit"),
        max_digits=9,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal("0.01"))],
        help_text=_("A run pauses once one turn has cost this many US dollars."),
    )
    compact_at = models.PositiveIntegerField(
        _("summarize at"),
        null=True,
        blank=True,
        validators=[MinValueValidator(10_000)],
        help_text=_("Past this many tokens, Claude goes on from a summary. Otherwise at 4/5 of the window."),
    )
    starters = models.TextField(_("starters"), blank=True, help_text=_("One prompt on each line."))
    offers_demos = models.BooleanField(
        _("offer the scripted demos"), default=is_standalone, help_text=_("Below the starters of a new chat.")
    )
    shows_details = models.BooleanField(
        _("users see the whole trace"),
        default=True,
        help_text=_("Otherwise only tools' names and states. Claude's answer may still quote a result."),
    )
    shows_sources = models.BooleanField(
        _("users see an answer's sources"),
        default=False,
        help_text=_("Even where the trace is hidden. Each has the passage that Claude cited."),
    )

    class Meta:
        verbose_name = _("assistant")
        verbose_name_plural = _("assistants")
        ordering = ("-is_default", "name")
        constraints = [
            models.UniqueConstraint(
                fields=["is_default"],
                condition=models.Q(is_default=True),
                name="one_default_assistant",
                violation_error_message=_("Another assistant is the default already."),
            )
        ]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def name_of(cls, id_: int) -> str:
        """0 is the built-in one. One that was deleted before its first use has no name."""
        if not id_:
            return "Default"
        return cls.objects.filter(pk=id_).values_list("name", flat=True).first() or ""

    @classmethod
    def offered(cls) -> dict[int, "Assistant"]:
        """By id, the default first. With no default set up, that is the built-in one: unsaved, under 0."""
        found: dict[int, Assistant] = {each.pk: each for each in cls.objects.filter(is_active=True)}
        has_default = any(each.is_default for each in found.values())
        if has_default:
            return found
        return {0: cls(name=str(_("Default"))), **found}

    @classmethod
    def named(cls, name: str | None) -> "Assistant | None":
        """Among those offered. No name stands for the default."""
        return next((each for each in cls.offered().values() if not name or each.name == name), None)

    @classmethod
    def default(cls) -> "Assistant":
        return next(iter(cls.offered().values()))


class EarlierPrompt(models.Model):
    """What an assistant had until an admin saved another prompt, model or effort."""

    FIELDS = ("system", "model", "effort")

    assistant = models.ForeignKey(Assistant, models.CASCADE, related_name="earlier_prompts")
    system = models.TextField(blank=True)
    model = models.CharField(max_length=200, blank=True)
    effort = models.CharField(max_length=8, blank=True)
    replaced_at = models.DateTimeField(default=timezone.now)
    replaced_by = models.CharField(max_length=150)

    class Meta:
        default_permissions = ()
        ordering = ("-pk",)

    def __str__(self) -> str:
        return f"earlier prompt {self.pk}"


class AssistantUse(models.Model):
    """While a conversation holds an assistant's calls, that assistant says who may see them."""

    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="assistant_uses")
    assistant = models.ForeignKey(Assistant, models.PROTECT, related_name="uses")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["conversation", "assistant"], name="used_once")]

    def __str__(self) -> str:
        return f"assistant {self.assistant_id} in {self.conversation_id}"
