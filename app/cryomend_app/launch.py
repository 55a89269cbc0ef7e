"""The `cryomend` command: subcommands go to the core's command line, and Qt is imported only for a window."""

import atexit
import gc
import multiprocessing
import sys
from pathlib import Path


def main() -> int:
    multiprocessing.freeze_support()  # a bundle's worker processes start here, and must not reach the imports below
    from cryomend.cli.main import Desktop, command_names
    from cryomend.cli.main import main as run_command

    arguments = sys.argv[1:]
    if arguments[:2] == ["-P", "-m"]:  # a bundle is its own `sys.executable`
        from cryomend.jobs import warm_up

        warm_up.for_repairs()
        return 0
    if not arguments or (arguments[0] not in command_names() and _names_a_file(arguments[0])):
        return _open_window([Path(argument) for argument in arguments], demo=False)
    # Importing numba and scipy makes a million lasting objects, which the collector would scan often, and at exit.
    atexit.register(gc.freeze)
    gc.set_threshold(200_000)
    return run_command(arguments, Desktop(lambda: _open_window([], demo=True), _find_window_problem))


def _names_a_file(argument: str) -> bool:
    """A bare word that is no file is more likely a mistyped command."""
    return not argument.startswith("-") and (bool(Path(argument).suffix) or Path(argument).exists())


def _open_window(files: list[Path], demo: bool) -> int:
    for path in files:
        if not path.exists():
            print(f"cryomend: {path} does not exist. For the commands, see cryomend --help.", file=sys.stderr)
            return 2
    from cryomend_app.window import run

    return run(files, demo)


def _find_window_problem() -> str | None:
    from cryomend_app.platform_setup import probe_opengl

    return probe_opengl()


if __name__ == "__main__":
    sys.exit(main())
