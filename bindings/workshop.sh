# Sourced by `.ci/lint`, `pack` and `engine-js/build`. It installs the pinned tools outside the checkout, and enters a
# temporary copy of the sources, so that nothing is built in the checkout either.
repository="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

pins="$(cat "$repository"/bindings/{js/package-lock.json,requirements.txt} | python3 -c '
import hashlib, sys
print(hashlib.sha256(sys.stdin.buffer.read() + sys.version.encode()).hexdigest()[:16])')"
tools="${XDG_CACHE_HOME:-$HOME/.cache}/attestor/bindings-$pins"

# Two tests may get here at once. The lock lasts until descriptor 9 is closed, and macOS has no `flock` command.
mkdir -p "$tools"
exec 9> "$tools/lock"
python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
if [ ! -e "$tools/installed" ]; then
  cp "$repository"/bindings/js/package{,-lock}.json "$tools"
  (cd "$tools" && npm ci --ignore-scripts --no-audit --no-fund)
  python3 -m venv --clear "$tools/python"
  pip=("$tools/python/bin/pip" --quiet --disable-pip-version-check)
  # The wheels are kept, so that the tests install the package's dependency with no network.
  "${pip[@]}" download --dest "$tools/wheels" --requirement "$repository/bindings/requirements.txt"
  "${pip[@]}" install --no-index --find-links "$tools/wheels" --requirement "$repository/bindings/requirements.txt"
  touch "$tools/installed"
fi >&2
exec 9>&-

copy="$(mktemp -d)"
trap 'rm -rf "$copy"' EXIT
tar -C "$repository" --exclude={node_modules,dist,generated,__pycache__} -cf - \
  LICENSE-APACHE LICENSE-MIT bindings tests/conformance host/attestor/components/core.wasm | tar -C "$copy" -xf -
ln -s "$tools/node_modules" "$copy/node_modules"
export PATH="$tools/node_modules/.bin:$tools/python/bin:$PATH"
export npm_config_update_notifier=false
cd "$copy"
