from django.db import migrations, models

DUE = models.Q(needs_indexing=True)


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0027_drop_need_and_sleeps_as")]

    operations = [
        migrations.AddField("message", "needs_indexing", models.BooleanField(default=False)),
        migrations.AddField("toolcall", "needs_indexing", models.BooleanField(default=False)),
        migrations.AddIndex("message", models.Index(condition=DUE, fields=["id"], name="messages_to_index")),
        migrations.AddIndex(
            "toolcall", models.Index(condition=DUE, fields=["id"], name="tool_calls_to_index")
        ),
    ]
