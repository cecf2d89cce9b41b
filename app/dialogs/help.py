"""The message boxes of the Help menu."""

from PySide6.QtWidgets import QMessageBox, QWidget

from app.system.versions import describe_program

_KEYS_HTML = """<table cellspacing=6>
<tr><td><b>, .</b><td>The section before, the next
<tr><td><b>N</b><td>The next doubtful section
<tr><td><b>A, X</b><td>Accept or exclude the section, or those marked
<tr><td><b>[ ]</b><td>Mark one more section before, or after
<tr><td><b>O</b><td>Outline a section. Enter ends a border, Backspace takes a point back
<tr><td><b>Arrows</b><td>In a view: move a cross, finely with Shift, or turn the 3D view
<tr><td><b>Space</b><td>Click at that cross
<tr><td><b>+ - 0</b><td>In a view: zoom in, zoom out, fit
</table>"""
_ABOUT_TEXT = "The coupled s-excess HMM of Essa, Jones and Xie (2019). Licensed under the GPL, version 3 or later."


def show_keys(parent: QWidget) -> None:
    QMessageBox.information(parent, "Keys", _KEYS_HTML)


def show_about(parent: QWidget) -> None:
    QMessageBox.about(parent, "VesselWall", f"<p>{describe_program()}</p><p>{_ABOUT_TEXT}</p>")
