from django.db import migrations, models

import chatapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0021_disconnected_listings"),
    ]

    operations = [
        migrations.AddField(
            model_name="share",
            name="compared",
            field=chatapp.models.fields.JSONTextField(default=list),
        ),
        migrations.AlterField(
            model_name="assistant",
            name="is_default",
            field=models.BooleanField(
                default=False, help_text="It replaces the built-in default.", verbose_name="default"
            ),
        ),
        migrations.AlterField(
            model_name="assistant",
            name="has_all_tools",
            field=models.BooleanField(
                default=True,
                help_text="Choosing tools turns this off. If users see the trace, "
                "tools that only assistants with a hidden trace name are left out.",
                verbose_name="all tools",
            ),
        ),
    ]
