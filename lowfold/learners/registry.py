"""The learners that every search tries."""

from lowfold.learners.additive import AdditiveLearner
from lowfold.learners.atlas.learner import AtlasLearner
from lowfold.learners.convresnet import ConvResNetLearner
from lowfold.learners.exact_kernel import ExactKernelLearner
from lowfold.learners.feedforward import FeedforwardLearner
from lowfold.learners.kernel import KernelLearner
from lowfold.learners.linear import LinearLearner
from lowfold.learners.ngram_kernel import NGramKernelLearner
from lowfold.learners.protocol import Learner
from lowfold.learners.read_out import ReadOutLearner

BASELINE: Learner = LinearLearner()
"""Always fitted, since every result is shown beside it."""

LEARNERS: tuple[Learner, ...] = (
    ReadOutLearner(),
    ExactKernelLearner(),
    KernelLearner(),
    NGramKernelLearner(),
    AdditiveLearner(),
    AtlasLearner(),
    ConvResNetLearner(),
    FeedforwardLearner(),
)
"""In order. Networks come last, since they can fit themselves into whatever time is left."""
