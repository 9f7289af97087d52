"""Fits real sets and saves the models, in whichever checkout of Lowfold is on the path."""

import time
from pathlib import Path

from benchmarks.direct import fit_directly
from benchmarks.protocol import real_data_options, real_problems, set_names
from lowfold.storage import pack


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("--into", type=Path, required=True)
    options = parser.parse_args()
    for name in set_names(options.sets):
        for problem in real_problems(options.data, name, options.seeds):
            began = time.process_time()
            model = fit_directly(problem.train, problem.task, risk_curve=False).fit.model
            seconds, (description, weights) = time.process_time() - began, pack(model)
            (folder := options.into / f"{name}.{problem.seed}").mkdir()
            (folder / "seconds").write_text(str(seconds))
            (folder / "description").write_text(description)
            (folder / "weights").write_bytes(weights)


if __name__ == "__main__":
    main()
