"""A text field for an optional number."""

from PySide6.QtWidgets import QLineEdit

from core.utils.errors import InputError


class NumberField(QLineEdit):
    """An empty field is None. Both a decimal comma and a decimal point are accepted, in every locale."""

    def __init__(self, placeholder: str, tooltip: str, *, is_integer: bool = False) -> None:
        super().__init__()
        self._is_integer = is_integer
        self.setPlaceholderText(placeholder)
        self.setToolTip(tooltip)

    def get_value(self) -> float | None:
        """Raise `InputError` if the text is not a number."""
        text = self.text().strip()
        if not text:
            return None
        try:
            return int(text) if self._is_integer else float(text.replace(",", "."))
        except ValueError:
            expected = "a whole number" if self._is_integer else "a number"
            raise InputError(f"{text!r} is not {expected}.") from None

    def set_value(self, value: float | None) -> None:
        self.setText("" if value is None else f"{value:.12g}")
