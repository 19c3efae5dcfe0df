"""An estimator saved with skops, which loads without running code from the file."""

import importlib.util
import io
import zipfile
from importlib import import_module
from typing import Any

from threshproof.core.errors import InputError, listed, located
from threshproof.formats.files import MAX_FILE_BYTES, PathLike, read_bytes

# Inert parts of supported estimators that skops does not trust by itself.
_TRUSTED = (
    "numpy.dtype",
    "sklearn.compose._column_transformer.",
    "sklearn.feature_selection.",
    "sklearn.metrics.",
    "sklearn.model_selection._split.",
    "sklearn.utils._metadata_requests.",
)
# Of these, only classes. A sampler is never run, and so the tree that it keeps is never searched.
_TRUSTED_CLASSES = (
    "imblearn.base.",
    "imblearn.combine.",
    "imblearn.over_sampling.",
    "imblearn.pipeline.",
    "imblearn.under_sampling.",
    "interpret.glassbox._ebm._ebm.",
    "optbinning.binning.binning.",
    "optbinning.binning.binning_process.BinningProcess",
    "optbinning.binning.binning_statistics.",
    "optbinning.binning.continuous_binning.",
    "optbinning.binning.multiclass_binning.",
    "scipy.sparse._csr.",
    "sklearn.calibration._",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
)


def _is_trusted(name: str) -> bool:
    """Only what a trusted module defines itself counts, not what it has imported."""
    module, _, own = name.rpartition(".")
    if not name.startswith(_TRUSTED + _TRUSTED_CLASSES) or ".tests" in name:
        return False
    if importlib.util.find_spec(package := name.partition(".")[0]) is None:
        raise InputError(f"it holds a part from {package}; install that package to read it")
    if importlib.util.find_spec(module) is None:
        return False
    found = getattr(import_module(module), own, None)
    is_own = getattr(found, "__module__", None) == module
    return is_own and (name.startswith(_TRUSTED) or isinstance(found, type))


def read_skops(path: PathLike) -> Any:
    try:
        import skops.io
    except ImportError:
        raise InputError("reading skops files needs the skops package: pip install skops") from None
    with located(path):
        data = read_bytes(path)
        try:
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            if sum(member.file_size for member in members) > 4 * MAX_FILE_BYTES:
                raise InputError(
                    "it unpacks to more than the limit of 1 GB; load it yourself and pass "
                    "the estimator to from_sklearn"
                )
            extra = skops.io.get_untrusted_types(data=data)
            if unknown := [name for name in extra if not _is_trusted(name)]:
                raise InputError(
                    f"it holds types that are not supported: {listed(unknown)}; "
                    "pass the fitted estimator itself to from_sklearn"
                )
            return skops.io.loads(data, trusted=extra)
        except InputError:
            raise
        except Exception as error:  # skops raises whatever the damaged part happens to
            raise InputError(f"it is not a skops file that can be read: {error}") from None
