"""The exceptions that the command line reports in one line, without a traceback."""


class MstmError(Exception):
    """Base class. Each line of the message names a file or option, and the cause."""


class InputError(MstmError, ValueError):
    """An option or an input file is invalid."""


class MissingOptionError(InputError):
    """An input file omits information that an option must supply."""


class AuxiliaryFileError(InputError):
    """A file holds no fields on a grid, as with tracer particles. Among runs, it is left out."""


class InvalidDesignError(InputError):
    """A problem's geometry cannot be built for a design."""


class OutOfRangeError(InputError):
    """An input is outside the range that a model was trained on."""


class IncompatibleDataError(InputError):
    """Data and a model differ in fields, grid, units, geometry or problem."""


class OutputConflictError(InputError):
    """The output path holds files that the command must not replace."""


class StorageError(MstmError):
    """A file cannot be read or written, or a stored file is corrupt."""


class DivergenceError(MstmError):
    """A rollout or the training loss became non-finite or unbounded."""


class SimulationError(MstmError):
    """The solver's solution became unphysical."""


class ServerError(MstmError):
    """A TF Serving server or a training worker is unreachable, or returned an error."""


class TrainingInterrupted(Exception):
    """A signal stopped training, after a checkpoint was saved."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number
