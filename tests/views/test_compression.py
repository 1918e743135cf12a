import httpx2

from chatapp.folders import ROOT


def test_scripts_and_styles_are_compressed_whole_and_can_be_revalidated(server):
    for path in "static/tooltrail/js/chat.js", "static/tooltrail/css/chat.css":
        response = httpx2.get(url := f"{server.url}/{path}")
        assert (response.headers["Content-Encoding"], response.content) == (
            "gzip",
            (ROOT / path).read_bytes(),
        )
        assert httpx2.get(url, headers={"If-None-Match": response.headers["ETag"]}).status_code == 304
