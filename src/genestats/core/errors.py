"""The exceptions and the warning that genestats raises."""


class GenestatsError(Exception):
    """Base of every error. Its message names the input, the offending item and the remedy."""


class InputError(GenestatsError, ValueError):
    """An argument or a value in the data cannot be used."""


class FileFormatError(InputError):
    """A file is missing, damaged or not in the expected format."""


class ColumnError(InputError):
    """No column, or more than one, fits a role."""


class SizeLimitError(InputError):
    """A dense step would pass its stated size limit."""


class EstimationError(GenestatsError):
    """The input is well formed, but does not identify the quantity asked for."""


class MissingExtraError(GenestatsError, ImportError):
    """An optional dependency is not installed."""


class GenestatsWarning(UserWarning):
    """A finding that puts the answer in doubt."""
