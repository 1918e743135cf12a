import uuid
from typing import Any, ClassVar

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models
from django.urls import reverse


class User(AbstractBaseUser, PermissionsMixin):
    """Staff and customers alike. They sign in with their email address."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False)

    objects: ClassVar[BaseUserManager[Any]] = BaseUserManager()

    USERNAME_FIELD = "email"


class Order(models.Model):
    customer = models.ForeignKey(User, models.CASCADE)
    items = models.TextField()
    total = models.DecimalField(max_digits=9, decimal_places=2)
    refunded = models.DecimalField(max_digits=9, decimal_places=2, default=0)

    class Meta:
        permissions = [("refund_order", "Can refund an order")]

    def __str__(self) -> str:
        return f"Order {self.pk}"


class Ticket(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    subject = models.CharField(max_length=200)
    text = models.TextField()
    is_open = models.BooleanField(default=True)
    resolution = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Ticket {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("ticket", args=[self.pk])
