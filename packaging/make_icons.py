"""Render the window's icon in the formats that Linux, Windows and macOS ask for."""

from pathlib import Path

from PIL import Image
from PyQt6.QtGui import QImage, QPainter
from PyQt6.QtSvg import QSvgRenderer

HERE = Path(__file__).parent
SIZE = 512

drawing = QImage(SIZE, SIZE, QImage.Format.Format_RGBA8888)
drawing.fill(0)
with QPainter(drawing) as painter:
    QSvgRenderer(str(HERE.parent / "app" / "cryomend_app" / "art" / "cryomend.svg")).render(painter)
image = Image.frombytes("RGBA", (SIZE, SIZE), drawing.constBits().asstring(drawing.sizeInBytes()))
(HERE / "icons").mkdir(exist_ok=True)
image.resize((256, 256), Image.Resampling.LANCZOS).save(HERE / "icons" / "cryomend.png", optimize=True)
image.save(HERE / "icons" / "cryomend.ico")
image.save(HERE / "icons" / "cryomend.icns")
