from django.contrib import admin

from desk.models import Order, Ticket, User

admin.site.register([Order, Ticket])
admin.site.register(User, list_display=["email", "is_staff"], exclude=["password"])
