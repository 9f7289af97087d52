"""The representations that every search ranks.

A learner may ask for another by name, as the additive one does for `PiecewiseLinear`.
"""

from lowfold.representations.columns import ScaledColumns
from lowfold.representations.convolutions import Convolutions
from lowfold.representations.grid import GridEdges
from lowfold.representations.logarithms import Logarithms
from lowfold.representations.pca import PrincipalAxes
from lowfold.representations.protocol import Representation
from lowfold.representations.screened import ScreenedColumns
from lowfold.representations.spectrum import Spectrum
from lowfold.representations.texts import FewerTextAxes

REPRESENTATIONS: tuple[type[Representation], ...] = (
    GridEdges,
    Convolutions,
    ScaledColumns,
    Logarithms,
    PrincipalAxes,
    ScreenedColumns,
    Spectrum,
    FewerTextAxes,
)
"""Those that can gain most come first, since a short budget may not reach the last."""
