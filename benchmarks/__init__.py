"""Time oddsmith against its fastest peers: `make bench`, or `python -m benchmarks --help`.

To profile on the same data: `WORKLOADS["tall"].X`, `.y` and `.penalty`, from
`benchmarks.workloads`; or call a generator of `benchmarks.generators` with another shape.
"""
