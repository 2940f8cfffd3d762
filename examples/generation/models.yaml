# stevo generate --config examples/generation/models.yaml --models toy --run_name try --pattern 'ice_*'
# A relative repo_path is looked for in the working folder, then beside this file.
models:
  toy:  # the wrapper protocol: the script starts once for each video
    type: local
    repo_path: toy_model
    script: run.sh

  toy_camera:  # the same script as a camera model: one video for each scene, with a pose
    type: local
    repo_path: toy_model
    script: run.sh
    prompt_field: camera_WM
    camera_control_field: HY-WorldPlay
    camera_control_default: s-3, right-10, left-20, right-10

  toy_daemon:  # the daemon protocol: the model is loaded once. Needs torchrun, but no GPU
    type: local
    repo_path: toy_model
    daemon_script: generate_daemon.py

  diffusers:  # needs torch, diffusers and a GPU: see diffusers_model/generate_daemon.py
    type: local
    repo_path: diffusers_model
    daemon_script: generate_daemon.py
    daemon_args: --model Wan-AI/Wan2.2-I2V-A14B-Diffusers --width 832 --height 480 --frames 81 --fps 16
    n_gpu: 1
    gpu_per_task: 1
