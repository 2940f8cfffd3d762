#!/usr/bin/env bash
# A wrapper. It is started in this folder, once for each video, and must write $output and exit with 0.
set -euo pipefail

init_frame="" camera_control="" seed=0
while (($#)); do
  case "$1" in
    --prompt) prompt="$2" ;;
    --output) output="$2" ;;
    --init_frame) init_frame="$2" ;;
    --camera_control) camera_control="$2" ;;
    --seed) seed="$2" ;;
    --n_gpu) ;;
    *) echo "Unknown argument: $1" >&2; exit 2 ;;
  esac
  shift 2
done

# Activate your model's environment here, and replace this command. Keep the quotes: a prompt is any text.
exec "${PYTHON:-python3}" toy.py --prompt="$prompt" --output="$output" --image="$init_frame" \
  --pose="$camera_control" --seed="$seed"
