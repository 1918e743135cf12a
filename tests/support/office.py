"""Small Word, Excel and PowerPoint files."""

import io
import zipfile

import openpyxl
from office_oxide import PptxWriter

from tests.support.files import picture

_OFFICE = "application/vnd.openxmlformats-officedocument"
DOCX, XLSX = f"{_OFFICE}.wordprocessingml.document", f"{_OFFICE}.spreadsheetml.sheet"
_SCHEMAS = "http://schemas.openxmlformats.org"
_LINK = f"{_SCHEMAS}/officeDocument/2006/relationships"
_WORD = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"'


def parts_of(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def packed(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def _links(**targets):
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_LINK}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, footnote=""):
    main = f'<Override PartName="/word/document.xml" ContentType="{DOCX}.main+xml"/>'
    note = f'<w:footnote w:id="2">{paragraph(footnote)}</w:footnote>' if footnote else ""
    return packed(
        {
            "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{main}</Types>',
            "_rels/.rels": _links(officeDocument="word/document.xml"),
            "word/_rels/document.xml.rels": _links(footnotes="footnotes.xml"),
            "word/document.xml": f"<w:document {_WORD}><w:body>{body}</w:body></w:document>",
            "word/footnotes.xml": f"<w:footnotes {_WORD}>{note}</w:footnotes>",
        }
    )


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def xlsx(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def pptx(title, notes):
    """One slide, with a picture."""
    writer = PptxWriter()
    writer.set_slide_title(slide := writer.add_slide(), title)
    writer.add_slide_image(slide, picture(), "png", 0, 0, 9, 9)
    parts = parts_of(writer.to_bytes())
    link = f'<Relationship Id="n" Type="{_LINK}/notesSlide" '
    link += 'Target="../notesSlides/notesSlide1.xml"/></Relationships>'
    links = "ppt/slides/_rels/slide1.xml.rels"
    parts[links] = parts[links].replace(b"</Relationships>", link.encode())
    parts["ppt/notesSlides/notesSlide1.xml"] = (
        f'<p:notes xmlns:p="{_SCHEMAS}/presentationml/2006/main" xmlns:a="{_SCHEMAS}/drawingml/2006/main">'
        '<p:cSld><p:spTree><p:sp><p:nvSpPr><p:nvPr><p:ph type="body"/></p:nvPr></p:nvSpPr>'
        f"<p:txBody><a:p><a:r><a:t>{notes}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:notes>"
    )
    return packed(parts)
