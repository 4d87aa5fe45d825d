"""Fifty cases of about 0.1 ms: bound by the interpreter, by arithmetic and by the cache."""

import known_change

import laptime


@laptime.bench(
    params={"keys": range(3000, 3800, 40)}, setup=lambda keys: known_change.lookup(keys / 2000)
)
def bench_lookup(workload):
    workload()


@laptime.bench(params={"copy": range(15)}, setup=lambda copy: known_change.matmul(0.25))
def bench_matmul(workload):
    workload()


@laptime.bench(params={"copy": range(15)}, setup=lambda copy: known_change.stream(0.2))
def bench_stream(workload):
    workload()
