import shutil

from django.templatetags.static import static

from chatapp.standalone import static_files
from tests.support import fetch


def test_scripts_and_styles_are_compressed_whole_and_can_be_revalidated(server):
    for path in "tooltrail/js/chat.js", "tooltrail/css/chat.css":
        response = fetch.get(url := server.url + static(path))
        assert (response.headers["Content-Encoding"], response.content) == (
            "gzip",
            (static_files.FOLDER / path).read_bytes(),
        )
        assert fetch.get(url, headers={"If-None-Match": response.headers["ETag"]}).status_code == 304


def test_browsers_keep_only_our_files_and_only_until_one_changes(server, tmp_path, monkeypatch):
    assert "immutable" in fetch.get(server.url + static("tooltrail/js/chat.js")).headers["Cache-Control"]
    assert "max-age=0" in fetch.get(server.url + static("admin/css/base.css")).headers["Cache-Control"]
    monkeypatch.setattr(static_files, "FOLDER", shutil.copytree(static_files.FOLDER, tmp_path / "static"))
    assert static_files._version() in static("tooltrail/js/chat.js")
    (static_files.FOLDER / "tooltrail/js/dom.js").write_text("// Changed")
    assert static_files._version() not in static("tooltrail/js/chat.js")
