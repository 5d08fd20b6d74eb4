"""Starts Python under a real `mpiexec`, on this machine alone."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Shared memory and the loopback, whatever networks the machine has.
_LOCAL = {"UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
_LAUNCH = ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
HOW_TO_INSTALL = "MPI is missing: pip install 'hwdsl[mpi]' mpich"


def mpiexec():
    """That of the `mpich` wheel; None if it or the `mpi` extra is missing."""
    if all(map(importlib.util.find_spec, ("mpi4py", "pymetis"))):
        return shutil.which("mpiexec", path=Path(sys.executable).parent)
    return None


def launch(ranks, *arguments, timeout=240, options=(), **environment):
    """Runs `python ARGUMENTS` from the project's root. On a time-out, no rank is left behind."""
    command = [mpiexec(), *_LAUNCH, *options, "-n", str(ranks), sys.executable, *arguments]
    environment = {**os.environ, **_LOCAL, "PYTHONPATH": str(ROOT), **environment}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except BaseException:
            process.terminate()  # mpiexec passes this on; it could not pass on a kill
            raise
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
