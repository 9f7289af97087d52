"""The n-grams of texts beside a kernel on the other columns, which a blend of two cannot add up."""

from lowfold.control import Control, Effort
from lowfold.learners.ngram_linear import NGramConfiguration
from lowfold.learners.protocol import Candidate, Cost, Learner, LearningProblem
from lowfold.losses.protocol import Loss
from lowfold.representations.texts import without_text

N_CENTRES: dict[Effort, int] = {"fast": 150, "standard": 400, "thorough": 1000}


class NGramKernelLearner(Learner):
    name = "kernel"
    stage = "fitting kernels"

    def supports(self, loss: Loss) -> bool:
        return True

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        return bool(problem.features.texts) and not problem.features.has_only_text

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(20, priority=0.6)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        """With a text's axes, the kernel can learn how the text changes the others' effects."""
        best, candidates = problem.ranked[0], list[Candidate]()
        start = NGramConfiguration(
            problem.setting.classifies, N_CENTRES[control.effort], best.log_width
        )
        for others in dict.fromkeys([without_text(best.representation), best.representation]):
            if not (candidates and control.late()):
                candidates.append(start.candidate(self.name, others, problem, control))
        return candidates
