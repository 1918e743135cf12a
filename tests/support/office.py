"""Small Word, Excel and PowerPoint files."""

import io
import zipfile

import openpyxl

from tests.support.files import picture

_OFFICE = "application/vnd.openxmlformats-officedocument"
DOCX, XLSX = f"{_OFFICE}.wordprocessingml.document", f"{_OFFICE}.spreadsheetml.sheet"
_SCHEMAS = "http://schemas.openxmlformats.org"
_LINK = f"{_SCHEMAS}/officeDocument/2006/relationships"
_SLIDES = f'xmlns:p="{_SCHEMAS}/presentationml/2006/main" xmlns:a="{_SCHEMAS}/drawingml/2006/main"'
_WORD = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"'
_OTHERS = (
    f'xmlns:r="{_LINK}" xmlns:v="urn:schemas-microsoft-com:vml" '
    f'xmlns:mc="{_SCHEMAS}/markup-compatibility/2006" xmlns:m="{_SCHEMAS}/officeDocument/2006/math"'
)


def parts_of(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def packed(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(data, part, old, new):
    parts = parts_of(data)
    assert old.encode() in parts[part]
    return packed(parts | {part: parts[part].replace(old.encode(), new.encode())})


def _links(**targets):
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_LINK}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def _package(main, media_type):
    part = f'<Override PartName="/{main}" ContentType="{media_type}.main+xml"/>'
    types = f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{part}</Types>'
    return {"[Content_Types].xml": types, "_rels/.rels": _links(officeDocument=main)}


def docx(body, footnote="", header="", comment="", styles="", chunk=b""):
    note = f'<w:footnote w:id="2">{paragraph(footnote)}</w:footnote>' if footnote else ""
    body += '<w:p><w:r><w:footnoteReference w:id="2"/></w:r></w:p>' if footnote else ""
    remark = f'<w:comment w:author="An">{paragraph(comment)}</w:comment>'
    return packed(
        {
            **_package("word/document.xml", DOCX),
            "word/header1.xml": f"<w:hdr {_WORD}>{paragraph(header)}</w:hdr>",
            "word/comments.xml": f"<w:comments {_WORD}>{remark}</w:comments>",
            "word/_rels/document.xml.rels": _links(footnotes="footnotes.xml", aFChunk="/word/chunk.dat"),
            "word/chunk.dat": chunk,
            "word/styles.xml": f"<w:styles {_WORD}>{styles}</w:styles>",
            "word/document.xml": f"<w:document {_WORD} {_OTHERS}><w:body>{body}</w:body></w:document>",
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


def _slide(tag, text):
    shape = '<p:nvSpPr><p:nvPr><p:ph type="body"/></p:nvPr></p:nvSpPr>'
    shape += f"<p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody>"
    return f"<p:{tag} {_SLIDES}><p:cSld><p:spTree><p:sp>{shape}</p:sp></p:spTree></p:cSld></p:{tag}>"


def pptx(text, notes):
    """One slide, and a picture."""
    listing = '<p:sldIdLst><p:sldId id="256" r:id="slide"/></p:sldIdLst>'
    return packed(
        {
            **_package("ppt/presentation.xml", f"{_OFFICE}.presentationml.presentation"),
            "ppt/presentation.xml": f'<p:presentation {_SLIDES} xmlns:r="{_LINK}">{listing}</p:presentation>',
            "ppt/_rels/presentation.xml.rels": _links(slide="slides/slide1.xml"),
            "ppt/slides/slide1.xml": _slide("sld", text),
            "ppt/slides/_rels/slide1.xml.rels": _links(notesSlide="../notesSlides/notesSlide1.xml"),
            "ppt/notesSlides/notesSlide1.xml": _slide("notes", notes),
            "ppt/media/image1.png": picture(),
        }
    )
