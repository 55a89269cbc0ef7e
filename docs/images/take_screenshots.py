"""Walk through the tutorial, and save its pictures beside this file. It needs a display, such as Xvfb's."""

import tempfile
from pathlib import Path

from cryomend_app.platform_setup import prepare_process

HERE = Path(__file__).parent


def main(folder: Path) -> None:
    prepare_process()
    from PyQt6.QtTest import QTest

    from cryomend_app.main_window import MainWindow
    from cryomend_app.preferences import Preferences
    from cryomend_app.window import make_application

    application, preferences = make_application(), Preferences(folder)
    preferences.set("deep", "no")
    window = MainWindow(preferences)
    window.resize(1440, 840)
    window.show()

    def do(*commands: str) -> None:
        for command in commands:
            window.commands[command].trigger()
        QTest.qWait(50)
        while not window.idle:
            QTest.qWait(50)

    def save(name: str) -> None:
        window.notice_bar.dismiss_all()
        do()
        window.grab().save(str(HERE / f"{name}.png"))

    do("demo")
    save("opened")
    slip = next(row for row in window.segments.rows if "shifted" in row.text)
    window.navigation.go_to(slip.first, slip.last)
    do("suggested")
    save("window")
    do("accept", "select none")
    window.view.show_all(turn=True)
    do("job refine")
    save("refined")
    window.navigation.go_to_text("B:201")
    window.workspace.open_page("Curves")
    do("theme:light", "mesh")
    save("close_up")
    window.shut_down()
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
