#!/usr/bin/env bash
# Judges every criterion under the paper's settings: bash run_eval.sh OUTPUTS [RUN_DIR]
set -euo pipefail

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
  echo "usage: bash run_eval.sh OUTPUTS [RUN_DIR]" >&2
  exit 4
fi
checkout=$(cd "$(dirname "$0")" && pwd)

python=
for candidate in python python3; do
  # The package would import from the checkout without being installed, so ask for its metadata.
  if "$candidate" -c 'from importlib.metadata import version; version("pytest-stevo")' 2>/dev/null; then
    python=$candidate
    break
  fi
done
if [ -z "$python" ]; then
  make --no-print-directory --silent -C "$checkout" install >&2
  python=$checkout/.venv/bin/python
fi

exec "$python" -m pytest --maxfail=0 "--stevo-outputs=$1" "--stevo-run-dir=${2:-runs}" --stevo-allow-failures
