#!/usr/bin/env bash
# Judges every criterion under the paper's settings: bash run_eval.sh OUTPUTS [RUN_DIR] [PYTEST_FLAG...]
# For the authors' own prompts too, add --stevo-reference=DIR, a checkout of their repository.
set -euo pipefail

if [ $# -lt 1 ] || [[ $1 == -* ]]; then
  echo "usage: bash run_eval.sh OUTPUTS [RUN_DIR] [--stevo-reference=DIR] [PYTEST_FLAG...]" >&2
  exit 4
fi
options=("--stevo-outputs=$1")
shift
if [ $# -gt 0 ] && [[ $1 != -* ]]; then
  options+=("--stevo-run-dir=${1:-runs}")
  shift
elif [[ " $*" != *" --stevo-run-dir"* ]]; then
  options+=(--stevo-run-dir=runs)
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

exec "$python" -m pytest --maxfail=0 "${options[@]}" --stevo-allow-failures "$@"
