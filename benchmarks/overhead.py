"""How much longer a job takes through the service than the same fit called directly."""

import statistics
import time

from benchmarks.direct import fit_directly
from benchmarks.protocol import real_data_options, real_problems, set_names
from benchmarks.service import running_service
from benchmarks.tables import MarkdownTable
from workers.warmup import warm_up


def main() -> None:
    options = real_data_options(__doc__).parse_args()
    warm_up("cpu")
    table = MarkdownTable("Set", "Direct (s)", "Through the service (s)", "Median difference (s)")
    with running_service() as service:
        for name in set_names(options.sets):
            times = []
            for problem in real_problems(options.data, name, options.seeds):
                dataset_id, began = service.upload(problem.train), time.perf_counter()
                service.run(
                    task=problem.task, dataset_id=dataset_id, target="target", risk_curve=False
                )
                served = time.perf_counter() - began
                direct = fit_directly(problem.train, problem.task).seconds
                times.append((direct, served, served - direct))
            table.row(name, *map(statistics.median, zip(*times, strict=True)))


if __name__ == "__main__":
    main()
