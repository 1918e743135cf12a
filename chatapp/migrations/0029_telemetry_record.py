import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0028_indexing_later")]

    operations = [
        migrations.RenameModel("RunEnding", "TelemetryRecord"),
        migrations.AlterField(
            "telemetryrecord",
            "run",
            models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="telemetry_records",
                to="chatapp.run",
            ),
        ),
    ]
