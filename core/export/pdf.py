"""PDF files of paragraphs, tables and figures. Text is never interpreted as markup."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Literal

import matplotlib
from matplotlib.figure import Figure
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Image, Paragraph, SimpleDocTemplate, Table

from core.export.earlier_exports import reject_unreadable

type StyleName = Literal["title", "heading", "body", "cell", "header"]

_CREATOR = "VesselWall"
_MARGIN_PT = 42
_FRAME_PADDING_PT = 6
"""ReportLab adds it inside each margin."""
WIDTH_PT = A4[0] - 2 * _MARGIN_PT - 2 * _FRAME_PADDING_PT
"""The width that is available to the contents of a page."""
_CELL_PADDING_PT = 2
_FIGURE_DPI = 170
_REGULAR_FONT = "DejaVuSans"
_BOLD_FONT = "DejaVuSans-Bold"
_CJK_RANGES_BY_FONT = {"HYSMyeongJo-Medium": "\uac00-\ud7af", "STSong-Light": "\u2e80-\u9fff\uff00-\uffef"}
"""The characters that DejaVu lacks. These fonts are not embedded: a PDF reader substitutes those of its system."""


def create_paragraph(text: str, style: StyleName = "body") -> Paragraph:
    """Return a paragraph that displays `text` literally."""
    markup = escape(_replace_surrogates(text))
    for font_name, character_ranges in _CJK_RANGES_BY_FONT.items():
        markup = re.sub(f"[{character_ranges}]+", rf'<font name="{font_name}">\g<0></font>', markup)
    return Paragraph(markup, _load_styles()[style])


def create_table(rows: Sequence[Sequence[str]], width_ratios: Sequence[float]) -> Table:
    """Return a table as wide as the page, whose header is `rows[0]`. `width_ratios` has an entry per column."""
    cells = [[create_paragraph(text, "header") for text in rows[0]]]
    cells += [[create_paragraph(text, "cell") for text in row] for row in rows[1:]]
    all_cells = ((0, 0), (-1, -1))
    style: list[tuple[object, ...]] = [("LINEBELOW", *all_cells, 0.25, "#bbbbbb"), ("VALIGN", *all_cells, "TOP")]
    style += [(f"{side}PADDING", *all_cells, _CELL_PADDING_PT) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")]
    widths_pt = [WIDTH_PT * ratio / sum(width_ratios) for ratio in width_ratios]
    return Table(cells, widths_pt, style=style, repeatRows=1, splitInRow=1, spaceAfter=4)


def create_image(figure: Figure) -> Image:
    """Rasterize `figure`, and return it as an image as wide as the page."""
    png = BytesIO()
    figure.savefig(png, format="png", dpi=_FIGURE_DPI, pil_kwargs={"compress_level": 1})
    width_in, height_in = figure.get_size_inches()
    return Image(png, WIDTH_PT, WIDTH_PT * height_in / width_in)


def write_pdf(path: Path, title: str, flowables: list[Flowable]) -> None:
    """Write `title`, followed by `flowables`, on numbered A4 pages."""
    with path.open("wb") as file:
        document = SimpleDocTemplate(
            file,
            pagesize=A4,
            leftMargin=_MARGIN_PT,
            rightMargin=_MARGIN_PT,
            topMargin=_MARGIN_PT,
            bottomMargin=_MARGIN_PT,
            title=_replace_surrogates(title),
            creator=_CREATOR,
            author="",
            subject="",
        )
        contents = [create_paragraph(title, "title"), *flowables]
        document.build(contents, onFirstPage=_draw_page_number, onLaterPages=_draw_page_number)


@reject_unreadable
def is_unedited_pdf(path: Path) -> bool:
    """Return whether `write_pdf` wrote `path`, and no other program has saved it since.

    Editors keep the creator. They either rewrite the file, which drops ReportLab's header, or append an update with
    its own end marker.
    """
    content = path.read_bytes()
    has_header = b"ReportLab Generated PDF document" in content[:100]
    return has_header and f"/Creator ({_CREATOR})".encode() in content and content.count(b"\n%%EOF") == 1


def _draw_page_number(canvas: Canvas, document: SimpleDocTemplate) -> None:
    canvas.setFont(_REGULAR_FONT, 7)
    canvas.drawCentredString(A4[0] / 2, _MARGIN_PT / 2, f"VesselWall, page {document.page}")


def _replace_surrogates(text: str) -> str:
    """Replace the lone surrogates that stand for the undecodable bytes of a file name."""
    return text.encode(errors="replace").decode()


@cache
def _load_styles() -> dict[StyleName, ParagraphStyle]:
    """Register the fonts with ReportLab, and return the styles that use them."""
    for font_name in (_REGULAR_FONT, _BOLD_FONT):
        registerFont(TTFont(font_name, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font_name}.ttf")))
    for font_name in _CJK_RANGES_BY_FONT:
        registerFont(UnicodeCIDFont(font_name))
    heading_options = {"fontName": _BOLD_FONT, "keepWithNext": True}
    return {
        "title": ParagraphStyle("title", fontSize=15, leading=19, spaceAfter=6, **heading_options),
        "heading": ParagraphStyle("heading", fontSize=11, leading=14, spaceBefore=10, spaceAfter=4, **heading_options),
        "body": ParagraphStyle("body", fontName=_REGULAR_FONT, fontSize=8.5, leading=12, spaceAfter=3),
        "cell": ParagraphStyle("cell", fontName=_REGULAR_FONT, fontSize=7, leading=9),
        "header": ParagraphStyle("header", fontName=_BOLD_FONT, fontSize=7, leading=9),
    }
