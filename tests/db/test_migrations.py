"""Data migrations that the released fixtures don't reach."""

import sqlite3
from contextlib import closing

from tests.support.servers import ServerProcess


def test_a_used_invitation_stays_used(tmp_path, api):
    process = ServerProcess(tmp_path, api, DATABASE_URL="")
    assert process.run("migrate", "chatapp", "0003").returncode == 0
    with closing(sqlite3.connect(tmp_path / "tooltrail.sqlite3", isolation_level=None)) as database:
        database.executemany(
            "INSERT INTO chatapp_invitation (token, note, email, expires_at, used_by) "
            "VALUES (?, '', '', '2999-01-01', ?)",
            [("used", "kim"), ("open", "")],
        )
        assert process.run("migrate").returncode == 0
        assert database.execute("SELECT token FROM chatapp_invitation WHERE uses < places").fetchall() == [
            ("open",)
        ]
