"""The tool catalogue with its policies, and the health of MCP servers."""

from django.contrib.auth.models import Group
from django.db import models
from django.utils.translation import gettext_lazy as _

from chatapp.models.fields import JSONTextField


class McpServer(models.Model):
    """Only a server's health. What it is, and how it starts, is in the operator's file alone."""

    class State(models.TextChoices):
        CONNECTING = "connecting", _("connecting")
        CONNECTED = "connected", _("connected")
        SLOW = "slow", _("slow")
        DOWN = "down", _("down")

    name = models.TextField(_("name"), unique=True)
    state = models.CharField(_("state"), max_length=16, choices=State, default=State.CONNECTING)
    error = models.TextField(_("error"), blank=True)
    last_error = models.TextField(_("last error"), blank=True)  # It stays after the server has recovered.
    last_error_at = models.DateTimeField(_("time of the last error"), null=True)
    instructions = models.TextField(blank=True)  # How to use its tools, as it tells Claude.
    address = models.CharField(max_length=32, blank=True)  # A hash, by which a changed URL is noticed.
    has_accounts = models.BooleanField(_("users connect their accounts"), default=False)
    challenge = JSONTextField(default=dict)  # The parameters of its 401, which say where users sign in.
    changed_at = models.DateTimeField(_("since"), auto_now=True)

    class Meta:
        verbose_name = _("MCP server")
        verbose_name_plural = _("MCP servers")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return self.name


class CatalogTool(models.Model):
    """A tool that was seen here. The row outlives its tool, so that a policy is never forgotten."""

    class Source(models.TextChoices):
        PYTHON = "python", _("Python")
        MCP = "mcp", _("MCP")
        ANTHROPIC = "anthropic", _("run by Anthropic")

    class Policy(models.TextChoices):
        ALLOW = "allow", _("allow")
        ASK = "ask", _("ask")
        OFF = "off", _("off")

    name = models.CharField(_("name"), max_length=128, unique=True)
    source = models.CharField(_("source"), max_length=16, choices=Source)
    server = models.ForeignKey(McpServer, models.SET_NULL, null=True, related_name="tools")
    origin = models.TextField()  # Its Python module, or its name on its MCP server.
    definition = JSONTextField(default=dict)
    is_present = models.BooleanField(default=True)
    is_personal = models.BooleanField(default=False)  # Only users' Listings have its definition.
    problem = models.TextField(blank=True)
    refusals = JSONTextField(default=dict)  # By model: the API's words, if it refused this definition.
    default_policy = models.CharField(_("default policy"), max_length=8, choices=Policy)
    policy = models.CharField(
        _("policy"), max_length=8, choices=Policy, blank=True, help_text=_("Leave it blank for the default.")
    )
    read_only = models.BooleanField(
        _("changes nothing"), default=False, help_text=_("If so, a call runs again after a crash.")
    )
    background = models.BooleanField(
        _("runs in the background"),
        default=False,
        help_text=_("If so, Claude and the user go on while a slow call runs, for up to an hour."),
    )
    for_everyone = models.BooleanField(
        _("for everyone"), default=True, help_text=_("Choosing groups turns this off.")
    )
    groups = models.ManyToManyField(Group, blank=True, verbose_name=_("only for these groups"))
    approving_group = models.ForeignKey(
        Group,
        models.PROTECT,  # Deleting the group must not let the calls run unasked.
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("approving group"),
        help_text=_("Each call waits until one of its members approves. Nobody approves their own."),
    )

    class Meta:
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        default_permissions = ("view", "change")
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    @property
    def policy_in_force(self) -> str:
        return self.policy or self.default_policy
