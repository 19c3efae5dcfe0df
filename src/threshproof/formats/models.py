"""Opening and saving models, by the ending of the file's name."""

from pathlib import Path

from threshproof.core.errors import InputError, located
from threshproof.formats.document import read_json, write_json
from threshproof.formats.files import PathLike, read_bytes, read_text, write
from threshproof.formats.neuron_file import read_neuron, write_neuron
from threshproof.formats.opb import read_opb
from threshproof.formats.xlc import read_xlc
from threshproof.model.model import Model
from threshproof.model.neuron import as_neuron

READERS = {".json": read_json, ".neuron": read_neuron, ".xlc": read_xlc, ".opb": read_opb}
_WRITERS = {".json": write_json, ".neuron": write_neuron}


def load(path: PathLike) -> Model:
    """The model in a .json, .neuron, .xlc or .opb file. A neuron comes back as a Neuron."""
    with located(path):
        reader = READERS.get(Path(path).suffix.lower())
        if reader is None:
            refuse_pmml(path)
            raise InputError(
                "a model is a .json, .neuron, .xlc or .opb file; "
                "use `threshproof convert` for a scorecard, ONNX or skops file"
            )
        return as_neuron(reader(read_text(path)))


def refuse_pmml(path: PathLike) -> None:
    """Refuse a PMML file by that name. The caller names the file."""
    name = str(path).lower().removesuffix(".gz")
    if name.endswith(".pmml") or (name.endswith(".xml") and b"PMML" in read_bytes(path)):
        raise InputError(
            "it is PMML, which threshproof does not read; import the fitted model, "
            "or write a scorecard as a table with the columns feature, bin and points"
        )


def save(model: Model, path: PathLike) -> None:
    """Write a .json or .neuron file from which `load` gives the same model, with no loss."""
    with located(path):
        writer = _WRITERS.get(Path(path).suffix.lower())
        if writer is None:
            raise InputError("a model is saved as .json or .neuron")
        text = writer(model)
    write(path, text)
