"""A call can start before the response that asks for it has ended."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0008_cheap_turns")]
    operations = [migrations.AddField("toolcall", "ahead_until", models.DateTimeField(null=True))]
