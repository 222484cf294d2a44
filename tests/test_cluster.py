"""The batches on a real Dask cluster of two worker processes, on loopback."""

import os
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats.core.batch import run_chunks

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def eqtl_scan(**options):
    cohort = gs.eqtl.simulate_cohort(n_genes=8, variants_per_gene=10)
    return gs.eqtl.scan_cis(*cohort, n_permutations=50, chunk_size=2, **options).genes


def loci():
    model = {"generations": [0, 10, 20, 30], "totals": 50, "population_size": 60, "ploidy": 1}
    return gs.selection.simulate(s=0.05, n_loci=12, **model)


def selection_scan(**options):
    return gs.selection.scan(
        loci(), population_size=60, ploidy=1, chunk_size=3, **options
    ).to_frame()


def mr_scan(**options):
    data = gs.mr.simulate(ld=30)
    region = gs.mr.Region({name: data.sumstats(name) for name in data.exposures}, data.ld_matrix())
    outcome = data.sumstats("outcome")
    scaled = {
        f"y{k}": replace(outcome, table=outcome.table.assign(beta=k * data.beta_y))
        for k in (1, 2, 3)
    }
    return gs.mr.scan({"a": region, "b": region}, scaled, chunk_size=2, **options).table


def hic_enrichment(**options):
    pixels = [(i, i + 20) for i in range(10, 50, 2)]
    contacts = gs.hic.simulate(80, replicates=2)
    return gs.hic.enrichment(
        contacts, pixels, background="donut", chunk_size=5, **options
    ).to_frame()


def hic_loops(**options):
    contacts = gs.hic.simulate(120, loops=[(30, 60, 8)], dispersion=0)
    return gs.hic.call_loops(contacts, chunk_size=30, **options).pixels


@pytest.mark.parametrize("batch", [eqtl_scan, selection_scan, mr_scan, hic_enrichment, hic_loops])
def test_same_results_as_one_process_and_after_resuming(batch, client, tmp_path):
    alone = batch()
    assert len(alone)
    with distributed.get_task_stream(client) as tasks:
        pd.testing.assert_frame_equal(batch(executor=client, checkpoint=tmp_path), alone)
    assert len(tasks.data) > 1
    sorted(tmp_path.rglob("part-*"))[1].unlink()
    pd.testing.assert_frame_equal(batch(executor=client, checkpoint=tmp_path), alone)


def test_the_command_line_takes_a_scheduler(client, cli, tmp_path):
    gs.io.write_table(loci().to_frame(), tmp_path / "counts.tsv")
    command = "selection", "scan", tmp_path / "counts.tsv", "--population-size", 60, "--ploidy", 1
    with distributed.get_task_stream(client) as tasks:
        remote = cli(*command, "--scheduler", client.scheduler.address)
    assert remote.status == 0 and remote.out == cli(*command).out and len(tasks.data) > 0


class Counted:
    """Counts how often this process serialises it."""

    sent = 0

    def __init__(self):
        self.values = np.arange(500_000)

    def __getstate__(self):
        type(self).sent += 1
        return vars(self)


def test_shared_inputs_are_sent_once(client):
    def look_up(chunk, shared):
        return int(shared.values[chunk])

    assert list(run_chunks(look_up, range(40), Counted(), executor=client)) == list(range(40))
    assert Counted.sent == 1


@pytest.mark.parametrize("n_killed", [1, 2])
def test_killed_workers_are_survived(client, tmp_path, n_killed):
    client.wait_for_workers(2)
    doomed = list(client.run(os.getpid).values())[:n_killed]

    def work(chunk, shared):
        if chunk >= 5 and os.getpid() in doomed:
            (tmp_path / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk * shared

    assert list(run_chunks(work, range(60), 2, executor=client)) == list(range(0, 120, 2))
    assert len(list(tmp_path.iterdir())) == n_killed


def test_work_waits_for_a_worker_that_comes_after_the_timeout():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        distributed.LocalCluster(
            protocol="tcp", n_workers=0, threads_per_worker=1, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=1) as client,
    ):
        threading.Timer(1.5, cluster.scale, [1]).start()
        assert list(run_chunks(pow, range(4), 2, executor=client)) == [0, 1, 4, 9]
