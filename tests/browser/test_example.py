"""The data assistant in examples/, started by `make example` in a copy of the files that it needs."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import openpyxl
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, row, say, until
from tests.support.offline import ROOT
from tests.support.replies import call, reply
from tests.support.servers import ServerProcess, missing

LATE = "FROM orders WHERE days_late > 0 AND ordered_on LIKE '2026-11-%'"
BY_CARRIER = f"SELECT carrier, count(*) AS late {LATE} GROUP BY carrier ORDER BY late DESC"
LATE_ORDERS = f"SELECT id, carrier, dollars {LATE}"


@pytest.fixture(scope="module")
def site(tmp_path_factory, messages_server):
    if not shutil.which("make"):
        missing("make is not installed.")
    clone = tmp_path_factory.mktemp("clone")
    shutil.copy(ROOT / "Makefile", clone)
    shutil.copytree(ROOT / "examples", clone / "examples", ignore=shutil.ignore_patterns(".data"))
    # The user's own settings, which the example must leave alone.
    own = {"TOOLTRAIL_HOME": str(clone / "own"), "DATABASE_URL": "the user's own"}
    site = ServerProcess(clone, messages_server, **own)
    # uv would install from the network, so this stands in for `uv run --no-dev tooltrail`.
    (uv := clone / "uv").write_text(f'#!/bin/sh\nshift 3\nexec "{site.command()[0]}" "$@"\n')
    uv.chmod(0o755)
    with site.log.open("w") as output:
        site.process = subprocess.Popen(
            ["make", "example", f"UV={uv}", "ARGS=--port 0"],
            cwd=clone,
            env={**site.environment, "MAKEFLAGS": ""},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield site.wait_until_ready().create_admin()
    finally:
        os.killpg(site.process.pid, signal.SIGTERM)
        site.process.wait(30)
    assert not (clone / "own").exists()


@pytest.fixture(autouse=True)
def async_tools(api):
    api.offer_async_tools()


def stored(site, sql):
    with closing(sqlite3.connect(site.home / "examples/.data/orders.sqlite3")) as database:
        return database.execute(sql).fetchall()


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_a_question_gets_a_table_a_chart_and_a_workbook(page, api, site, tmp_path):
    api.will(
        reply(
            call("describe_database", "schema"), call("run_sql", "write", sql="DELETE FROM orders", title="")
        ),
        reply(
            call("run_sql", sql=BY_CARRIER, title="Late orders by carrier"),
            call("draw_chart", sql=BY_CARRIER, title="Late in November"),
            call("export_workbook", sql=LATE_ORDERS, name="late-orders.xlsx"),
        ),
    )
    ask(page, "Which carriers were late in November?")
    assert "CREATE TABLE orders" in api.results["schema"]["content"]
    assert "not authorized" in api.results["write"]["content"]
    expect(page.locator("[data-table] td").first).to_have_text("Northline")
    lines = download(page, "CSV", tmp_path).read_text("utf-8-sig").splitlines()
    assert lines == ["carrier,late", *(f"{carrier},{late}" for carrier, late in stored(site, BY_CARRIER))]
    sheet = openpyxl.load_workbook(download(page, "Download late-orders.xlsx", tmp_path)).active
    assert list(sheet.values) == [("id", "carrier", "dollars"), *stored(site, LATE_ORDERS)]
    with Image.open(download(page, "Download Late in November.png", tmp_path)) as chart:
        expect(page.locator(".output img")).to_have_js_property("naturalWidth", chart.width)


def test_an_attachment_is_looked_up_and_a_corrected_credit_is_written(page, api, site, tmp_path):
    api.will(
        reply(call("look_up_orders", file_name="complaints.csv", column="Order")),
        reply(call("ask_user", "who", question="Who gets it?", choices=["Dunmoss Bakery", "Foxmere Cycles"])),
        reply(call("credit_customer", "credit", customer="Foxmere Cycles", dollars=50, reason="Late")),
    )
    page.locator("#composer input[type=file]").set_input_files(site.home / "examples/complaints.csv")
    expect(page.locator("#attachments small")).to_have_text("UTF-8")
    say(page, "Were these orders really late? Credit one of the customers.")
    button(page, "Foxmere Cycles").click()
    row(page, "credit").get_by_text("Correct the input").click()
    assert api.results["who"]["content"] == "Foxmere Cycles"
    assert stored(site, "SELECT * FROM credits") == []
    row(page, "credit").get_by_role("textbox", name="dollars").fill("75")
    button(page, "Approve").click()
    until(page, "idle")
    assert stored(site, "SELECT dollars, approved_by, tool_use_id FROM credits") == [(75, "admin", "credit")]
    lines = download(page, "CSV", tmp_path).read_text("utf-8-sig").splitlines()
    [(carrier, dollars, days_late)] = stored(
        site, "SELECT carrier, dollars, days_late FROM orders WHERE id = 26412"
    )
    assert lines[1].endswith(f",{carrier},{dollars},{days_late}")
    assert lines[4:] == ["99999,,,,"]


def test_the_statements_are_built_with_progress(page, api, tmp_path):
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    page.reload()
    api.will(reply(call("build_statements")))
    say(page, "Build the year's statements.")
    expect(log(page)).to_contain_text("statements-2026.xlsx", timeout=60_000)
    until(page, "idle")
    assert any("of 30 customers" in frame for frame in frames)
    workbook = openpyxl.load_workbook(
        download(page, "Download statements-2026.xlsx", tmp_path), read_only=True
    )
    assert (len(workbook.sheetnames), sum(sheet.max_row - 1 for sheet in workbook)) == (30, 30_000)
