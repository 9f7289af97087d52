"""The tasks that a job can run. `registry` lists them and `contract` defines one."""
