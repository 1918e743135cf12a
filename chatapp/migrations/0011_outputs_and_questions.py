"""A call can hand the user tables and files, or ask them a question. Code execution keeps its container."""

from django.db import migrations, models

import chatapp.models.fields


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0010_background_calls")]
    operations = [
        migrations.AddField("toolcall", "outputs", chatapp.models.fields.JSONTextField(default=list)),
        migrations.AddField("toolcall", "is_question", models.BooleanField(default=False)),
        migrations.AddField("modelcall", "container", chatapp.models.fields.JSONTextField(default=dict)),
    ]
