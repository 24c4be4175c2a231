"""A judge of saved screenshots."""

from PySide6.QtGui import QImage


def assert_shows_a_window(path):
    """The file is a picture of a whole window, and its middle, where the graph is, is not blank."""
    image = QImage(str(path))
    width, height = image.width(), image.height()
    assert width >= 1280 and height >= 600
    columns, rows = range(width // 3, 2 * width // 3, 3), range(height // 4, height // 2, 3)
    assert len({image.pixel(x, y) for x in columns for y in rows}) > 10
