from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0026_fill_waits_and_endings")]

    operations = [
        migrations.RemoveField("toolcall", "need"),
        migrations.RemoveField("run", "sleeps_as"),
    ]
