"""What every layer may raise."""


class CryomendError(Exception):
    """A failure with a message fit to show to a user."""


class InputError(CryomendError):
    """A file or value that cannot be used. The message names it, the cause and the remedy."""


class PlacementError(InputError):
    """The model does not belong anywhere in the map."""


class Cancelled(CryomendError):
    """The user stopped the job."""
