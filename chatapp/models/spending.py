"""What each user may spend, and has spent."""

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _


class Allowance(models.Model):
    """One user's daily limits, where they differ from the server's."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tooltrail_allowance")
    dollars = models.DecimalField(
        _("US dollars a day"),
        max_digits=9,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )
    tokens = models.PositiveBigIntegerField(
        _("tokens a day"),
        null=True,
        blank=True,
        help_text=_("Beside a limit in dollars, it counts only models with no known price."),
    )

    class Meta:
        verbose_name = _("daily limit")
        verbose_name_plural = _("daily limits")

    def __str__(self) -> str:
        return str(self.user)


class Spending(models.Model):
    """What a user spent on one day in UTC. Apart from model calls, so that deleting those refunds nothing."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    day = models.DateField()
    dollars = models.DecimalField(max_digits=15, decimal_places=9, default=0)
    priced_tokens = models.BigIntegerField(default=0)
    unpriced_tokens = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "day"], name="one_row_a_day")]

    def __str__(self) -> str:
        return f"{self.user_id} on {self.day}"
