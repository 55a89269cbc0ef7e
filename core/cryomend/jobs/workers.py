"""The cores, the cluster and the checkpoints of a long job."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryomend.engine.settings import Settings
from cryomend.executor import Executor
from cryomend.executor.checkpoints import Checkpoints
from cryomend.executor.cores import using_cores
from cryomend.files import PathLike, check_output_folder
from cryomend.refinement.warm_up import warming_up

RESUMED = "Part of the work was taken from the checkpoints of an earlier run."


@contextmanager
def workers(
    settings: Settings, threads: int | None, scheduler: str | None, checkpoints: PathLike | None, out: PathLike | None
) -> Iterator[Executor]:
    """With no folder for `checkpoints`, they are kept beside `out` until the job has ended well."""
    own = Path(f"{out}.checkpoints") if checkpoints is None and out is not None else None
    if checkpoints is not None:
        check_output_folder(checkpoints)
    with using_cores(threads), warming_up(settings), Executor(threads, scheduler, checkpoints or own) as executor:
        yield executor
    if own:
        Checkpoints(own).clear()
