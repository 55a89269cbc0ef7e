"""How a job reports on itself, and how it is stopped."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from cryomend.errors import Cancelled

if TYPE_CHECKING:
    from cryomend.model.model import Model


@dataclass(frozen=True)
class Update:
    stage: str
    fraction: float
    """Share of the whole job that is done, from 0 to 1."""
    model: Model | None = None
    """The best model so far, when there is a new one."""
    correlation: float | None = None
    """That model's fit to the map."""
    remark: str = ""
    """Something that the user should hear now, and not only in the result's notes."""


@dataclass(frozen=True)
class Progress:
    """Hands a job's updates to `listener`, and stops the job once `stop` is set."""

    listener: Callable[[Update], None] | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    span: tuple[float, float] = (0.0, 1.0)

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled("Cancelled.")

    def report(self, stage: str, fraction: float, model: Model | None = None, correlation: float | None = None) -> None:
        self.check()
        if self.listener:
            self.listener(Update(stage, self._overall(fraction), model, correlation))

    def remark(self, stage: str, text: str) -> None:
        if self.listener:
            self.listener(Update(stage, self._overall(0), remark=text))

    def part(self, start: float, end: float) -> Progress:
        """The progress of a step that takes this one from `start` to `end`."""
        return replace(self, span=(self._overall(start), self._overall(end)))

    def showing(self, shown: Callable[[Model], Model | None]) -> Progress:
        """The same, with each model that it reports changed for the listener."""
        if not (listener := self.listener):
            return self
        return replace(self, listener=lambda news: listener(replace(news, model=news.model and shown(news.model))))

    def _overall(self, fraction: float) -> float:
        return self.span[0] + fraction * (self.span[1] - self.span[0])
