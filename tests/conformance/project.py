"""An empty project with both packages installed from their archives, and with no network."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "venv/bin/python"
        self.tools = Path(self.run(REPOSITORY / "bindings/pack", "archives").strip())
        [npm_archive], [wheel] = folder.glob("archives/*.tgz"), folder.glob("archives/*.whl")

        (folder / "package.json").write_text('{"type": "module"}')
        self.run("npm", "install", "--offline", "--no-audit", "--no-fund", npm_archive)
        self.run(sys.executable, "-m", "venv", "--without-pip", "venv")
        pip = [self.tools / "python/bin/pip", "--python", self.python]
        self.run(*pip, "install", "--no-index", "--find-links", self.tools / "wheels", wheel)

        shutil.copytree(HERE / "runners", folder / "runners")
        for source in ["js/test", "python/tests"]:
            shutil.copytree(REPOSITORY / "bindings" / source, folder / "tests", dirs_exist_ok=True)
        shutil.copy(REPOSITORY / "host/attestor/components/core.wasm", folder)

    def run(self, *command, env=None):
        done = subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
        return done.stdout
