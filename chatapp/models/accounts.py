"""Letting people in, and what each has told Claude about themselves."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.models.fields import JSONTextField
from chatapp.models.people import in_a_week, new_token


class Invitation(models.Model):
    token = models.CharField(max_length=64, unique=True, default=new_token, editable=False)
    note = models.CharField(_("who it is for"), max_length=200, blank=True)
    email = models.EmailField(
        _("email address"), blank=True, help_text=_("With single sign-on, this address needs no link.")
    )
    expires_at = models.DateTimeField(_("expires"), default=in_a_week)
    places = models.PositiveIntegerField(
        _("number of people"),
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(1000)],
        help_text=_("For a class, the link makes up to this many accounts."),
    )
    uses = models.PositiveIntegerField(_("accounts made"), default=0, editable=False)
    used_by = models.TextField(_("used by"), blank=True, editable=False)

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")
        default_permissions = ("add", "view", "delete")

    def __str__(self) -> str:
        return self.note or self.email or f"#{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("invitation", args=[self.token])

    @classmethod
    def open(cls) -> models.QuerySet["Invitation"]:
        return cls.objects.filter(uses__lt=models.F("places"), expires_at__gt=timezone.now())

    @property
    def is_used_up(self) -> bool:
        return self.uses >= self.places

    def clean(self) -> None:
        if self.email and self.places != 1:
            raise ValidationError({"email": _("An address is for one person. Leave it blank for a class.")})

    def take_place(self, username: str) -> None:
        """Call it on a row that was selected for update."""
        self.uses, self.used_by = self.uses + 1, ", ".join(filter(None, [self.used_by, username]))
        self.save()


class Profile(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tooltrail_profile")
    instructions = models.TextField(
        _("Personal instructions"),
        max_length=4000,
        blank=True,
        help_text=_("Claude reads them in each of your chats. Admins who read logs can see them."),
    )
    tools_off = JSONTextField(default=list)  # As last chosen in any chat. A new one begins with these off.
    mails_approvals = models.BooleanField(_("Mail me when a call waits for my approval"), default=True)
    mails_runs = models.BooleanField(
        _("Mail me when a chat that I'm not looking at needs me, fails, or ends after a long run"),
        default=True,
    )

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.user)
