"""What the tests of tables and files share."""

import csv
import io

from tests.support.tab import soup


def downloads(page):
    """Each file's address, and that of each table's CSV."""
    return [link["href"] for link in page.select(".output .save, .output-controls a:first-of-type")]


def cells(html):
    return [[cell.text for cell in row.select("td")] for row in soup(str(html)).select("tbody tr")]


def csv_rows(response):
    assert response.content.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))
