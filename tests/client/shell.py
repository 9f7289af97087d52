import subprocess

from tests import stack


def lowfold(env, *arguments, status=0):
    done = subprocess.run(
        [*stack.LOWFOLD, *map(str, arguments)], env=env, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
