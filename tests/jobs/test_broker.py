import gc
from contextlib import closing

from app.jobs.broker import Broker
from app.settings import Settings


def test_a_burst_of_probes_does_not_use_up_the_embedded_brokers_connections(tmp_path):
    gc.disable()
    try:
        with closing(Broker(Settings(data_dir=tmp_path))) as broker:
            assert all(broker.is_reachable() for _ in range(30))
    finally:
        gc.enable()
