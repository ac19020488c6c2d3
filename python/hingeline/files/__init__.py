"""Learning from files of any size. Each command of the command line is a call here."""

from hingeline.files.conversion import convert
from hingeline.files.model import FileModel
from hingeline.files.sampling import sample
from hingeline.files.training import train
from hingeline.files.tuning import Tuning, tune
from hingeline.io.errors import InputError

__all__ = ["FileModel", "InputError", "Tuning", "convert", "sample", "train", "tune"]
